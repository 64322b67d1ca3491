// Places a gang of workers whole, or not at all.
//
//   cc gang.c $(pkg-config --cflags --libs podfit) -o gang && ./gang

#include <podfit.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_WORKERS = 8 };

static const char NODE[] =
    "{\"apiVersion\": \"v1\", \"kind\": \"Node\", \"metadata\": {\"name\": \"gpu-%d\"},"
    " \"status\": {\"allocatable\": {\"cpu\": \"64\", \"memory\": \"512Gi\", \"pods\": \"110\","
    "                                \"nvidia.com/gpu\": \"8\"}}}";

static const char WORKER[] =
    "{\"apiVersion\": \"v1\", \"kind\": \"Pod\", \"metadata\": {\"name\": \"worker\"},"
    " \"spec\": {\"containers\": [{\"name\": \"train\", \"image\": \"train\","
    "                              \"resources\": {\"limits\": {\"cpu\": \"16\", \"nvidia.com/gpu\": \"4\"}}}]}}";

static podfit_cluster *cluster;

static void check(podfit_status status) {
    if (status != PODFIT_OK) {
        char text[1024] = "";
        podfit_error(cluster, text, sizeof text, NULL);
        fprintf(stderr, "%s: %s\n", podfit_status_name(status), text);
        exit(1);
    }
}

static void place_gang(const podfit_pod *worker, const char *job, int workers) {
    podfit_node nodes[MAX_WORKERS];
    char text[1024];

    check(podfit_begin(cluster));
    for (int i = 0; i < workers; i++) {
        snprintf(text, sizeof text, "%s-%d", job, i);
        check(podfit_place(cluster, worker, PODFIT_STR(text), NULL, &nodes[i]));
        if (nodes[i] == PODFIT_NO_NODE) {
            check(podfit_refusal(cluster, worker, text, sizeof text, NULL));
            check(podfit_rollback(cluster));
            printf("%s waits, as only %d of %d fit: %s\n", job, i, workers, text);
            return;
        }
    }
    check(podfit_commit(cluster));

    printf("%s runs on", job);
    for (int i = 0; i < workers; i++) {
        check(podfit_node_name(cluster, nodes[i], text, sizeof text, NULL));
        printf(" %s", text);
    }
    printf("\n");
}

int main(void) {
    check(podfit_cluster_new(NULL, &cluster));
    for (int i = 0; i < 3; i++) {
        char json[sizeof NODE + 16];
        snprintf(json, sizeof json, NODE, i);
        check(podfit_put(cluster, PODFIT_STR(json)));
    }

    podfit_pod *worker;
    check(podfit_compile(cluster, PODFIT_STR(WORKER), &worker));
    place_gang(worker, "first", 4);
    place_gang(worker, "second", 3);
    place_gang(worker, "third", 2);  // The second left nothing behind, so this one fits.

    podfit_pod_free(worker);
    podfit_cluster_free(cluster);
    return 0;
}
