#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

void expect_status(const char *file, int line, const char *call, podfit_status expected, podfit_status found) {
    if (found != expected) {
        fail(file, line, "%s gave %s, expected %s", call, podfit_status_name(found), podfit_status_name(expected));
    }
}

void expect_text(const char *file, int line, const char *found, const char *expected, bool whole) {
    if (whole ? strcmp(found, expected) != 0 : strstr(found, expected) == NULL) {
        fail(file, line, "found \"%.2000s\", expected \"%.2000s\"", found, expected);
    }
}

podfit_str text(const char *format, ...) {
    static __thread char buffers[8][4096];
    static __thread size_t turn;
    char *buffer = buffers[turn++ % LENGTH(buffers)];

    va_list arguments;
    va_start(arguments, format);
    size_t len = (size_t)vsnprintf(buffer, sizeof *buffers, format, arguments);
    va_end(arguments);
    CHECK(len < sizeof *buffers);
    for (size_t i = 0; i < len; i++) {
        buffer[i] = buffer[i] == '\'' ? '"' : buffer[i];
    }
    return (podfit_str){buffer, len};
}

uint32_t draw(uint32_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * limit >> 32);
}

const char *name_of(podfit_cluster *cluster, podfit_node node) {
    char name[254] = "";
    if (node != PODFIT_NO_NODE) {
        OK(podfit_node_name(cluster, node, name, sizeof name, NULL));
    }
    return text("%s", name).data;
}

podfit_node node_named(podfit_cluster *cluster, const char *name) {
    podfit_node node;
    OK(podfit_node_find(cluster, PODFIT_STR(name), &node));
    return node;
}

podfit_info info_of(podfit_cluster *cluster) {
    podfit_info info = {.size = sizeof info};
    OK(podfit_cluster_info(cluster, &info));
    return info;
}

char *explanation(podfit_cluster *cluster, const podfit_pod *pod) {
    size_t len;
    EXPECT(PODFIT_SHORT_BUFFER, podfit_explain(cluster, pod, NULL, 0, &len));
    char *json = malloc(len + 1);
    OK(podfit_explain(cluster, pod, json, len + 1, NULL));
    return json;
}
