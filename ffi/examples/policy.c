// Places each pod on the node that it leaves with the fewest free cores.
//
//   cc policy.c $(pkg-config --cflags --libs podfit) -o policy && ./policy

#include <podfit.h>
#include <stdio.h>

#define NODE(name, cores) \
    "{\"kind\": \"Node\", \"metadata\": {\"name\": \"" name "\"}," \
    " \"status\": {\"allocatable\": {\"cpu\": " cores ", \"memory\": \"64Gi\", \"pods\": 110}}}"

static const char NODES[] = "[" NODE("large", "16") "," NODE("small", "4") "]";
static const char POD[] =
    "{\"kind\": \"Pod\", \"metadata\": {\"name\": \"web\"}, \"spec\": {\"containers\":"
    " [{\"name\": \"main\", \"image\": \"web\", \"resources\": {\"requests\": {\"cpu\": 3}}}]}}";

static int32_t tightest(void *context, const podfit_decision *decision, double *values) {
    double request;
    const double *available;
    podfit_status status = podfit_decision_resource(decision, PODFIT_STR("cpu"), &request, NULL, &available);
    for (size_t row = 0; status == PODFIT_OK && row < decision->rows; row++) {
        values[row] = request - available[row];
    }
    (void)context;
    return status;
}

int main(void) {
    podfit_cluster *cluster = NULL;
    podfit_pod *pod = NULL;
    podfit_node node;
    char text[256] = "";
    bool failed = podfit_cluster_new(NULL, &cluster) || podfit_set_callback(cluster, tightest, NULL, false) ||
                  podfit_put(cluster, PODFIT_STR(NODES)) || podfit_compile(cluster, PODFIT_STR(POD), &pod) ||
                  podfit_place(cluster, pod, PODFIT_STR("web-0"), NULL, &node) ||
                  podfit_node_name(cluster, node, text, sizeof text, NULL);
    if (failed) {
        podfit_error(cluster, text, sizeof text, NULL);
    }
    puts(text);
    podfit_pod_free(pod);
    podfit_cluster_free(cluster);
    return failed;
}
