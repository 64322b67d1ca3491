// Times calls on the `spread` workload, and prints the nanoseconds that each takes as JSON.
//
//   calls FILE [updates]
//
// Each line of FILE is a Node or, after those, a Pod that stands for REPLICAS. It has ' for ", and two %s, for its name
// and for more of its spec.

#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../tests/support.h"

enum { REPLICAS = 100, UPDATES = 100000, SCORED_APPS = 200, RUNS = 5 };

typedef struct {
    char *json, letters[REPLICAS][24];
    podfit_pod *pod;
    podfit_str names[REPLICAS];
    podfit_node nodes[REPLICAS];
} app;

static app *apps;
static size_t app_count;
static podfit_cluster *unplaced;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void load(const char *path) {
    FILE *file = fopen(path, "r");
    CHECK(file);
    OK(podfit_cluster_new(NULL, &unplaced));
    for (char line[4096]; fgets(line, sizeof line, file);) {
        if (strstr(line, "'kind':'Node'")) {
            OK(podfit_put(unplaced, text("%s", line)));
        } else {
            apps = realloc(apps, ++app_count * sizeof *apps);
            apps[app_count - 1].json = strdup(line);
        }
    }
    fclose(file);
    for (app *next = apps; next < apps + app_count; next++) {
        OK(podfit_compile(unplaced, text(next->json, "template", ""), &next->pod));
        for (int i = 0; i < REPLICAS; i++) {
            snprintf(next->letters[i], sizeof next->letters[i], "app-%d-%d", (int)(next - apps), i);
            next->names[i] = PODFIT_STR(next->letters[i]);
        }
    }
}

static double place(podfit_cluster *cluster) {
    double start = now();
    for (app *next = apps; next < apps + app_count; next++) {
        for (int i = 0; i < REPLICAS; i++) {
            OK(podfit_place(cluster, next->pod, next->names[i], NULL, &next->nodes[i]));
        }
    }
    return (now() - start) / (double)(app_count * REPLICAS);
}

static double place_replicas(podfit_cluster *cluster) {
    double start = now();
    for (app *next = apps; next < apps + app_count; next++) {
        OK(podfit_place_replicas(cluster, next->pod, next->names, REPLICAS, NULL, next->nodes));
    }
    return (now() - start) / (double)(app_count * REPLICAS);
}

// Each pod is then bound where `place` put it, so that every call sees a new state.
static double filter_and_score(podfit_cluster *cluster) {
    size_t slots = info_of(cluster).slots, count = app_count < SCORED_APPS ? app_count : SCORED_APPS;
    uint64_t *bitmap = calloc(PODFIT_WORDS(slots), sizeof *bitmap);
    int64_t *scores = calloc(slots, sizeof *scores);
    double spent = 0;
    for (app *next = apps; next < apps + count; next++) {
        for (int i = 0; i < REPLICAS; i++) {
            double start = now();
            OK(podfit_filter(cluster, next->pod, NULL, bitmap, PODFIT_WORDS(slots)));
            OK(podfit_score(cluster, next->pod, NULL, scores, slots));
            spent += now() - start;
            CHECK(scores[PODFIT_SLOT(next->nodes[i])] >= scores[draw((uint32_t)slots)]);
            OK(podfit_bind(cluster, next->pod, next->names[i], next->nodes[i]));
        }
    }
    free(bitmap), free(scores);
    return spent / (double)(count * REPLICAS);
}

static double compile(podfit_cluster *cluster) {
    double spent = 0;
    for (app *next = apps; next < apps + app_count; next++) {
        podfit_pod *pod;
        podfit_str json = text(next->json, "template", "");
        double start = now();
        OK(podfit_compile(cluster, json, &pod));
        spent += now() - start;
        podfit_pod_free(pod);
    }
    return spent / (double)app_count;
}

// Random pods of the full cluster are put again, each on another pod's node.
static double update(podfit_cluster *cluster) {
    double spent = 0;
    for (int done = 0; done < UPDATES; done++) {
        const app *own = &apps[draw((uint32_t)app_count)], *other = &apps[draw((uint32_t)app_count)];
        podfit_str node = text("'nodeName':'%s',", name_of(cluster, other->nodes[draw(REPLICAS)]));
        podfit_str json = text(own->json, own->letters[draw(REPLICAS)], node.data);
        double start = now();
        OK(podfit_put(cluster, json));
        spent += now() - start;
    }
    return spent / UPDATES;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Each run has a clone of the unplaced cluster, unless it is given one to use.
static double median(double (*measure)(podfit_cluster *), podfit_cluster *given) {
    double times[RUNS];
    for (int run = 0; run < RUNS; run++) {
        podfit_cluster *clone;
        OK(podfit_cluster_clone(unplaced, &clone));
        times[run] = measure(given ? given : clone);
        podfit_cluster_free(clone);
    }
    qsort(times, RUNS, sizeof *times, by_value);
    return times[RUNS / 2];
}

int main(int argc, char **argv) {
    CHECK(argc >= 2);
    load(argv[1]);
    printf("{");
    if (argc == 2) {
        printf("\"place\": %.0f, ", median(place, NULL));
        printf("\"place_replicas\": %.0f, ", median(place_replicas, NULL));
        printf("\"filter_and_score\": %.0f, ", median(filter_and_score, NULL));
        printf("\"compile\": %.0f, ", median(compile, NULL));
    }
    podfit_cluster *full;
    OK(podfit_cluster_clone(unplaced, &full));
    place_replicas(full);
    printf("\"update\": %.0f}\n", median(update, full));
    return 0;
}
