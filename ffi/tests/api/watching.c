// Watch events, node ids and transactions.

#include "fixture.h"

static void the_echo_of_a_binding_counts_once(void) {
    podfit_pod *stored;
    podfit_node node;
    OK(podfit_put(cluster, pod_json("web-0", 3, "")));
    OK(podfit_compile_stored(cluster, text("default/web-0"), &stored));
    OK(podfit_place(cluster, stored, text("web-0"), NULL, &node));
    podfit_pod_free(stored);
    CHECK(room() == 7);

    // An update that was sent before the binding arrived.
    OK(podfit_put(cluster, pod_json("web-0", 3, "")));
    SAME(node_of("default/web-0"), "c");
    OK(podfit_put(cluster, pod_json("web-0", 3, "'nodeName':'c',")));
    CHECK(room() == 7 && info_of(cluster).pods == 1);
    OK(podfit_delete(cluster, pod_json("web-0", 3, "")));
    CHECK(room() == 8 && info_of(cluster).pods == 0);
}

static void the_watch_overrules_a_binding(void) {
    SAME(place("web-0", NULL), "c");
    OK(podfit_put(cluster, pod_json("web-0", 3, "'nodeName':'a',")));
    SAME(node_of("default/web-0"), "a");
    // Once confirmed, only a new pod of that name can have no node.
    OK(podfit_put(cluster, pod_json("web-0", 3, "")));
    SAME(node_of("default/web-0"), "");
}

static void updates_never_expand_admit_or_place(void) {
    OK(podfit_put(cluster, text("{'apiVersion':'apps/v1', 'kind':'Deployment', 'metadata':{'name':'web'}, 'spec':"
                                "{'replicas':3, 'selector':{'matchLabels':{'app':'web'}}, 'template':%s}}",
                                pod_json("web", 3, "").data)));
    OK(podfit_put(cluster, text("{'apiVersion':'v1', 'kind':'ResourceQuota', 'metadata':{'name':'none'},"
                                " 'spec':{'hard':{'pods':'0'}}}")));
    OK(podfit_put(cluster, text("{'apiVersion':'v1', 'kind':'ConfigMap', 'metadata':{'name':'unread'}}")));
    OK(podfit_put(cluster, pod_json("waiting", 3, "")));
    CHECK(info_of(cluster).pods == 1 && room() == 8);
}

static void a_list_is_put_item_by_item(void) {
    OK(podfit_put(cluster, text("{'apiVersion':'v1', 'kind':'NodeList', 'items':[{'metadata':{'name':'d'},"
                                " 'status':{'capacity':{'cpu':'30', 'memory':'64Gi', 'pods':'110'}}}]}")));
    CHECK(room() == 18);
}

static void a_delete_minds_the_group(void) {
    OK(podfit_delete(cluster, text("{'apiVersion':'longhorn.io/v1beta2', 'kind':'Node', 'metadata':{'name':'a'}}")));
    OK(podfit_delete(cluster, text("{'apiVersion':'v1', 'kind':'Node', 'metadata':{'name':'absent'}}")));
    CHECK(info_of(cluster).nodes == 3);
}

static void other_kinds_can_be_deleted(void) {
    const char *priority = "{'apiVersion':'scheduling.k8s.io/v1', 'kind':'PriorityClass', 'metadata':{'name':'p'}, 'value':1}";
    podfit_pod *pod;
    OK(podfit_put(cluster, text(priority)));
    OK(podfit_compile(cluster, pod_json("web", 3, "'priorityClassName':'p',"), &pod));
    podfit_pod_free(pod);
    OK(podfit_put(cluster, text("{'apiVersion':'scheduling.k8s.io/v1', 'kind':'PriorityClass', 'metadata':{'name':'q'}}")));
    OK(podfit_delete(cluster, text(priority)));
    EXPECT(PODFIT_REJECTED, podfit_compile(cluster, pod_json("web", 3, "'priorityClassName':'p',"), &pod));
}

static void pods_may_come_before_their_node(void) {
    uint64_t layout = info_of(cluster).layout;
    OK(podfit_put(cluster, pod_json("early", 3, "'nodeName':'d',")));
    SAME(node_of("default/early"), "");
    CHECK(info_of(cluster).slots == 3 || info_of(cluster).layout != layout);
    OK(podfit_put(cluster, node_json("d", 6, "")));
    SAME(node_of("default/early"), "d");
    CHECK(room() == 9);
}

static void a_node_id_never_names_another_node(void) {
    podfit_node a = node_named(cluster, "a"), nodes[4];
    uint64_t layout = info_of(cluster).layout;
    OK(podfit_put(cluster, node_json("a", 32, "")));
    CHECK(node_named(cluster, "a") == a && info_of(cluster).layout == layout);

    OK(podfit_delete(cluster, node_json("a", 0, "")));
    OK(podfit_nodes(cluster, nodes, 4));
    CHECK(nodes[PODFIT_SLOT(a)] == PODFIT_NO_NODE && nodes[3] == PODFIT_NO_NODE && info_of(cluster).layout != layout);
    OK(podfit_put(cluster, node_json("a", 32, "")));
    podfit_node again = node_named(cluster, "a");
    CHECK(again != a && PODFIT_SLOT(again) == PODFIT_SLOT(a));
    EXPECT(PODFIT_STALE_NODE, podfit_bind(cluster, web, text("web-0"), a));
    SAME(place("web-0", NULL), "a");
}

static void a_rollback_undoes_everything(void) {
    podfit_node a = node_named(cluster, "a");
    SAME(place("kept", NULL), "c");
    OK(podfit_begin(cluster));
    OK(podfit_delete(cluster, node_json("a", 0, "")));
    OK(podfit_put(cluster, node_json("d", 64, "")));
    podfit_node d = node_named(cluster, "d");
    uint64_t layout = info_of(cluster).layout;
    OK(podfit_begin(cluster));
    SAME(place("undone", NULL), "d");
    OK(podfit_delete_pod(cluster, text("default/kept")));
    CHECK(info_of(cluster).transactions == 2);
    OK(podfit_commit(cluster));
    OK(podfit_rollback(cluster));

    CHECK(node_named(cluster, "a") == a && info_of(cluster).layout != layout);
    CHECK(info_of(cluster).pods == 1 && room() == 7);
    OK(podfit_put(cluster, node_json("d", 64, "")));
    EXPECT(PODFIT_STALE_NODE, podfit_bind(cluster, web, text("web-0"), d));

    layout = info_of(cluster).layout;
    CHECK(room() == 28 && info_of(cluster).layout == layout);
}

static void what_is_not_modelled_is_a_warning(void) {
    char warnings[512];
    OK(podfit_put(cluster, pod_json("device", 1, "'resourceClaims':[{'name':'gpu', 'resourceClaimName':'gpu'}],")));
    OK(podfit_warnings(cluster, warnings, sizeof warnings, NULL));
    CONTAINS(warnings, "resource-claims: ");
}

const test watching_tests[] = {
    TEST(the_echo_of_a_binding_counts_once),
    TEST(the_watch_overrules_a_binding),
    TEST(updates_never_expand_admit_or_place),
    TEST(a_list_is_put_item_by_item),
    TEST(a_delete_minds_the_group),
    TEST(other_kinds_can_be_deleted),
    TEST(pods_may_come_before_their_node),
    TEST(a_node_id_never_names_another_node),
    TEST(a_rollback_undoes_everything),
    TEST(what_is_not_modelled_is_a_warning),
    {0},
};
