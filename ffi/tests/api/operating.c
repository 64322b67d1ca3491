// Watch lines, new lists, reading, the best nodes, preemption by hand, and policies.

#include <math.h>

#include "fixture.h"

static podfit_str pod_with_uid(const char *name, const char *uid, const char *spec) {
    return text("{'apiVersion':'v1', 'kind':'Pod', 'metadata':{'name':'%s', 'uid':'%s'}, 'spec':{%s 'containers':"
                "[{'name':'main', 'image':'app', 'resources':{'requests':{'cpu':'3'}}}]}}", name, uid, spec);
}

static podfit_str line(const char *type, podfit_str object) { return text("{'type':'%s', 'object':%s}", type, object.data); }

static const char *pods_on(const char *node) {
    static char keys[256];
    OK(podfit_node_pods(cluster, node_named(cluster, node), keys, sizeof keys, NULL));
    return keys;
}

static void a_watch_line_is_one_call(void) {
    OK(podfit_watch(cluster, line("ADDED", pod_with_uid("p", "1", "'nodeName':'a',"))));
    OK(podfit_watch(cluster, line("BOOKMARK", text("{'kind':'Pod', 'metadata':{'resourceVersion':'7'}}"))));
    EXPECT(PODFIT_WATCH_ENDED, podfit_watch(cluster, line("ERROR", text("{'kind':'Status', 'message':'too old'}"))));
    EXPECT(PODFIT_BAD_OBJECT, podfit_watch(cluster, line("REMOVED", pod_with_uid("p", "1", ""))));
    EXPECT(PODFIT_BAD_OBJECT, podfit_watch(cluster, pod_with_uid("p", "1", "")));
    EXPECT(PODFIT_BAD_OBJECT, podfit_put(cluster, line("DELETED", pod_with_uid("q", "2", ""))));
    OK(podfit_watch(cluster, line("DELETED", pod_with_uid("p", "0", ""))));
    SAME(pods_on("a"), "default/p\n");
    OK(podfit_watch(cluster, line("DELETED", pod_with_uid("p", "1", ""))));
    CHECK(info_of(cluster).pods == 0);
}

static void a_new_uid_is_a_new_object(void) {
    podfit_pod *first;
    OK(podfit_compile(cluster, pod_with_uid("p", "1", ""), &first));
    OK(podfit_bind(cluster, first, text("p"), node_named(cluster, "a")));
    podfit_pod_free(first);
    OK(podfit_begin(cluster));
    OK(podfit_put(cluster, pod_with_uid("p", "2", "")));
    SAME(node_of("default/p"), "");
    OK(podfit_rollback(cluster));
    OK(podfit_put(cluster, pod_with_uid("p", "1", "")));
    SAME(node_of("default/p"), "a");

    const char *node = "{'apiVersion':'v1', 'kind':'Node', 'metadata':{'name':'a', 'uid':'%d'}}";
    const podfit_node before = node_named(cluster, "a");
    OK(podfit_put(cluster, text(node, 1)));
    CHECK(node_named(cluster, "a") == before);
    OK(podfit_put(cluster, text(node, 2)));
    CHECK(node_named(cluster, "a") != before);
}

static void a_new_list_replaces_its_kind(void) {
    const podfit_node kept = node_named(cluster, "c");
    SAME(place("web-0", NULL), "c");
    OK(podfit_bind(cluster, web, text("web-1"), kept));
    EXPECT(PODFIT_BAD_OBJECT, podfit_replace(cluster, text("Pod"), text("{'kind':'Status', 'code':500}")));
    EXPECT(PODFIT_BAD_OBJECT, podfit_replace(cluster, text("Pod"), text("{'kind':'List', 'items':[%s]}", node_json("d", 1, "").data)));
    EXPECT(PODFIT_BAD_OBJECT, podfit_replace(cluster, text("Pod"), text("{'kind':'PodList', 'metadata':{'continue':'x'}}")));
    OK(podfit_replace(cluster, text("Pod"), text("{'kind':'PodList', 'items':[%s]}", pod_with_uid("web-1", "1", "").data)));
    SAME(pods_on("c"), "default/web-1\n");
    OK(podfit_replace(cluster, text("Node"), text("{'kind':'List', 'items':[%s]}", node_json("c", 7, "").data)));
    CHECK(info_of(cluster).nodes == 1 && node_named(cluster, "c") == kept && room() == 1);

    podfit_pod *classy;
    OK(podfit_put(cluster, text("{'kind':'PriorityClass', 'metadata':{'name':'high'}, 'value':9}")));
    OK(podfit_replace(cluster, text("PriorityClass"), text("{'kind':'PriorityClassList', 'items':[]}")));
    EXPECT(PODFIT_REJECTED, podfit_compile(cluster, pod_json("p", 1, "'priorityClassName':'high',"), &classy));
}

static void columns_and_the_best_nodes_bind_nothing(void) {
    double allocatable[3], available[3], values[8];
    podfit_node nodes[8];
    size_t count;
    SAME(place("web-0", NULL), "c");
    EXPECT(PODFIT_SHORT_BUFFER, podfit_resource(cluster, text("cpu"), allocatable, available, 2));
    OK(podfit_resource(cluster, text("cpu"), allocatable, available, 3));
    const size_t slot = PODFIT_SLOT(node_named(cluster, "c"));
    CHECK(allocatable[slot] == 16 && available[slot] == 13);

    OK(podfit_set_policy(cluster, text("request.cpu - free.cpu")));
    OK(podfit_best(cluster, web, NULL, nodes, values, 2, &count));
    CHECK(count == 2 && values[0] == -1 && values[1] == -5 && nodes[1] == node_named(cluster, "b"));
    OK(podfit_set_policy(cluster, text("%s", "")));
    OK(podfit_best(cluster, web, NULL, nodes, NULL, 8, &count));
    CHECK(count == 3 && info_of(cluster).pods == 1);
    const char *first = name_of(cluster, nodes[0]);
    SAME(place("web-1", NULL), first);
}

static void the_caller_picks_victims_and_nominates(void) {
    OK(podfit_put(cluster, pod_json("on-b", 7, "'nodeName':'b', 'priority':1,")));
    OK(podfit_put(cluster, pod_json("on-c", 15, "'nodeName':'c', 'priority':2,")));
    OK(podfit_put(cluster, pod_with_uid("waiting", "1", "'priority':9, 'overhead':{'cpu':'5'},")));
    podfit_pod *waiting;
    podfit_node nodes[3], node;
    size_t count;
    char victims[64];
    OK(podfit_compile_stored(cluster, text("default/waiting"), &waiting));
    OK(podfit_preemption_candidates(cluster, waiting, NULL, nodes, 3, &count));
    CHECK(count == 2 && nodes[0] == node_named(cluster, "b"));
    OK(podfit_victims(cluster, waiting, nodes[1], victims, sizeof victims, NULL));
    SAME(victims, "default/on-c\n");

    OK(podfit_delete_pod(cluster, text("default/on-b")));
    OK(podfit_delete_pod(cluster, text("default/on-c")));
    OK(podfit_nominate(cluster, text("default/waiting"), nodes[0]));
    CHECK(room() == 6);
    OK(podfit_place(cluster, waiting, text("waiting"), NULL, &node));
    CHECK(node == nodes[0]);
    EXPECT(PODFIT_ALREADY_BOUND, podfit_nominate(cluster, text("default/waiting"), PODFIT_NO_NODE));
    podfit_pod_free(waiting);
}

// Prefers the slot in `context`. It gives NaN for the slot 3, and fails for any above.
static int32_t prefer(void *context, const podfit_decision *decision, double *values) {
    const size_t slot = *(size_t *)context;
    EXPECT(PODFIT_BAD_ARGUMENT, podfit_begin(cluster));
    CHECK(decision->rows == 3 && decision->score[0] > 0 && decision->pod_name.len == 5);
    for (size_t row = 0; row < decision->rows; row++) {
        values[row] = slot == 3 ? NAN : decision->slots[row] == slot;
    }
    return slot > 3 ? 7 : 0;
}

static void a_callback_chooses_or_fails_the_call(void) {
    size_t slot = PODFIT_SLOT(node_named(cluster, "b"));
    podfit_node node;
    char error[128];
    EXPECT(PODFIT_BAD_ARGUMENT, podfit_set_policy(cluster, text("free.")));
    OK(podfit_set_callback(cluster, prefer, &slot, true));
    SAME(place("web-0", NULL), "b");
    for (slot = 3; slot < 5; slot++) {
        EXPECT(PODFIT_POLICY, podfit_place(cluster, web, text("web-1"), NULL, &node));
        OK(podfit_error(cluster, error, sizeof error, NULL));
        CONTAINS(error, slot == 3 ? "NaN for node a" : "returned 7");
    }
    CHECK(info_of(cluster).pods == 1);
    OK(podfit_set_callback(cluster, NULL, NULL, false));
    SAME(place("web-1", NULL), "c");
}

const test operating_tests[] = {
    TEST(a_watch_line_is_one_call),
    TEST(a_new_uid_is_a_new_object),
    TEST(a_new_list_replaces_its_kind),
    TEST(columns_and_the_best_nodes_bind_nothing),
    TEST(the_caller_picks_victims_and_nominates),
    TEST(a_callback_chooses_or_fails_the_call),
    {0},
};
