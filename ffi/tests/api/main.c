#include <stdio.h>

#include "fixture.h"

podfit_cluster *cluster;
podfit_pod *web;

podfit_str node_json(const char *name, int cores, const char *spec) {
    return text("{'apiVersion':'v1', 'kind':'Node', 'metadata':{'name':'%s', 'labels':{'kubernetes.io/hostname':'%s'}},"
                " 'spec':{%s 'providerID':'test'}, 'status':{'allocatable':{'cpu':'%d', 'memory':'64Gi', 'pods':'110'}}}",
                name, name, spec, cores);
}

podfit_str pod_json(const char *name, int cores, const char *spec) {
    return text("{'apiVersion':'v1', 'kind':'Pod', 'metadata':{'name':'%s', 'labels':{'app':'web'}}, 'spec':{%s"
                " 'containers':[{'name':'main', 'image':'app', 'resources':{'limits':{'cpu':'%d', 'memory':'1Gi'}}}]}}",
                name, spec, cores);
}

const char *place(const char *name, const podfit_choices *choices) {
    podfit_node node;
    OK(podfit_place(cluster, web, PODFIT_STR(name), choices, &node));
    return name_of(cluster, node);
}

const char *node_of(const char *key) {
    podfit_node node;
    OK(podfit_node_of(cluster, PODFIT_STR(key), &node));
    return name_of(cluster, node);
}

int room(void) {
    int count = 0;
    OK(podfit_begin(cluster));
    while (*place(text("room-%d", count).data, NULL)) {
        count++;
    }
    OK(podfit_rollback(cluster));
    return count;
}

int main(void) {
    CHECK(podfit_abi_version() == PODFIT_ABI_VERSION);
    SAME(podfit_version(), VERSION);

    const test *lists[] = {deciding_tests, watching_tests, operating_tests, misuse_tests, table_tests, thread_tests};
    for (size_t list = 0; list < LENGTH(lists); list++) {
        for (const test *next = lists[list]; next->run; next++) {
            OK(podfit_cluster_new(NULL, &cluster));
            // Out of name order, so that slots are not the engine's rows.
            OK(podfit_put(cluster, node_json("c", 16, "")));
            OK(podfit_put(cluster, node_json("a", 4, "")));
            OK(podfit_put(cluster, node_json("b", 8, "")));
            OK(podfit_compile(cluster, pod_json("web", 3, ""), &web));
            next->run();
            podfit_cluster_free(cluster);
            podfit_pod_free(web);
            printf("ok: %s\n", next->name);
        }
    }
    return 0;
}
