// Each mistake has its own status, and leaves the cluster and the outputs as they were.

#include <stdlib.h>

#include "fixture.h"

#define REFUSED(status, call) (remember(), EXPECT(status, call), expect_unchanged())

static podfit_info info_before;
static char *explanation_before;

// The outputs of the calls below.
static struct {
    podfit_node node, nodes[3];
    podfit_pod *pod;
    uint64_t bitmap;
    int64_t scores[3];
    char text[256];
} out, out_before;

static void remember(void) {
    info_before = info_of(cluster);
    explanation_before = explanation(cluster, web);
    memset(&out, 0xAB, sizeof out);
    out_before = out;
}

static void expect_unchanged(void) {
    podfit_info info = info_of(cluster);
    CHECK(memcmp(&info, &info_before, sizeof info) == 0);
    CHECK(memcmp(&out, &out_before, sizeof out) == 0);
    char *json = explanation(cluster, web);
    SAME(json, explanation_before);
    free(json);
    free(explanation_before);
}

static void null_pointers(void) {
    const podfit_str name = PODFIT_STR("web-0"), null = {NULL, 1};
    REFUSED(PODFIT_NULL_POINTER, podfit_cluster_new(NULL, NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_cluster_clone(cluster, NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_cluster_info(cluster, NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_begin(NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_error(NULL, out.text, sizeof out.text, NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_put(cluster, null));
    REFUSED(PODFIT_NULL_POINTER, podfit_delete(cluster, null));
    REFUSED(PODFIT_NULL_POINTER, podfit_put_node_table(cluster, NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_node_find(cluster, text("a"), NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_nodes(cluster, NULL, 3));
    REFUSED(PODFIT_NULL_POINTER, podfit_compile(cluster, pod_json("web", 1, ""), NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_filter(cluster, NULL, NULL, &out.bitmap, 1));
    REFUSED(PODFIT_NULL_POINTER, podfit_score(cluster, web, NULL, NULL, 3));
    REFUSED(PODFIT_NULL_POINTER, podfit_place(cluster, web, name, NULL, NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_place(cluster, web, null, NULL, &out.node));
    REFUSED(PODFIT_NULL_POINTER, podfit_place_replicas(cluster, web, &name, 1, NULL, NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_place_replicas(cluster, web, NULL, 1, NULL, out.nodes));
    REFUSED(PODFIT_NULL_POINTER, podfit_bind(cluster, NULL, name, node_named(cluster, "a")));
    REFUSED(PODFIT_NULL_POINTER, podfit_preemption(cluster, web, NULL, out.text, sizeof out.text, NULL));
    REFUSED(PODFIT_NULL_POINTER, podfit_explain(cluster, web, NULL, 1, NULL));
    podfit_choices choices = {.size = sizeof choices, .candidates_len = 1};
    REFUSED(PODFIT_NULL_POINTER, podfit_place(cluster, web, name, &choices, &out.node));
    podfit_cluster_free(NULL);
    podfit_pod_free(NULL);
}

static void short_buffers(void) {
    size_t len = 0;
    REFUSED(PODFIT_SHORT_BUFFER, podfit_filter(cluster, web, NULL, &out.bitmap, 0));
    REFUSED(PODFIT_SHORT_BUFFER, podfit_score(cluster, web, NULL, out.scores, 2));
    REFUSED(PODFIT_SHORT_BUFFER, podfit_nodes(cluster, out.nodes, 2));
    REFUSED(PODFIT_SHORT_BUFFER, podfit_explain(cluster, web, out.text, 8, NULL));
    REFUSED(PODFIT_SHORT_BUFFER, podfit_preemption(cluster, web, &out.node, out.text, 0, NULL));
    REFUSED(PODFIT_SHORT_BUFFER, podfit_node_name(cluster, node_named(cluster, "a"), out.text, 1, &len));
    CHECK(len == 1);

    int32_t extra[2] = {0};
    uint64_t mask = 7;
    podfit_choices choices = {.size = sizeof choices, .extra_scores = extra, .extra_scores_len = 2};
    REFUSED(PODFIT_SHORT_BUFFER, podfit_place(cluster, web, text("web-0"), &choices, &out.node));
    choices = (podfit_choices){.size = sizeof choices, .mask = &mask};
    REFUSED(PODFIT_SHORT_BUFFER, podfit_score(cluster, web, &choices, out.scores, 3));
}

static void bad_text(void) {
    REFUSED(PODFIT_BAD_UTF8, podfit_put(cluster, node_json("\xff", 1, "")));
    REFUSED(PODFIT_BAD_UTF8, podfit_place(cluster, web, text("\xc3("), NULL, &out.node));
    const char *broken[] = {"", "kind: Node", "{'kind':'Node'", "{'kind':'Node',}", "{} x"};
    for (size_t i = 0; i < LENGTH(broken); i++) {
        REFUSED(PODFIT_BAD_JSON, podfit_put(cluster, text(broken[i])));
        REFUSED(PODFIT_BAD_JSON, podfit_delete(cluster, text(broken[i])));
        REFUSED(PODFIT_BAD_JSON, podfit_compile(cluster, text(broken[i]), &out.pod));
    }
    REFUSED(PODFIT_BAD_ARGUMENT, podfit_place(cluster, web, text(""), NULL, &out.node));
    REFUSED(PODFIT_BAD_ARGUMENT, podfit_place(cluster, web, text("default/web"), NULL, &out.node));
    REFUSED(PODFIT_BAD_ARGUMENT, podfit_unbind(cluster, text("a/b/c")));
    REFUSED(PODFIT_BAD_ARGUMENT, podfit_put(cluster, (podfit_str){"{}", (size_t)-1}));
}

static void bad_objects(void) {
    const char *wrong[] = {"7", "{'metadata':{'name':'a'}}", "{'apiVersion':'v1', 'kind':'Node', 'metadata':{}}"};
    for (size_t i = 0; i < LENGTH(wrong); i++) {
        REFUSED(PODFIT_BAD_OBJECT, podfit_put(cluster, text(wrong[i])));
        REFUSED(PODFIT_BAD_OBJECT, podfit_delete(cluster, text(wrong[i])));
    }
    REFUSED(PODFIT_BAD_OBJECT, podfit_compile(cluster, node_json("d", 1, ""), &out.pod));
    REFUSED(PODFIT_REJECTED, podfit_compile(cluster, pod_json("web", 1, "'tolerations':[{'operator':'Is'}],"), &out.pod));
    REFUSED(PODFIT_BAD_OBJECT, podfit_put(cluster, text("{'kind':'List', 'items':[%s, %s]}", node_json("d", 1, "").data,
                                                        node_json("e", 1, "'taints':7,").data)));
}

static void limits(void) {
    const char *huge = "{'apiVersion':'v1', 'kind':'Pod', 'metadata':{'name':'%s'}, 'spec':{'nodeName':'a',"
                       " 'containers':[{'name':'main', 'resources':{'requests':{'memory':'7Ei'}}}]}}";
    REFUSED(PODFIT_LIMIT, podfit_put(cluster, text("{'kind':'List', 'items':[%s, %s]}", text(huge, "x").data,
                                                   text(huge, "y").data)));
    char nested[400];
    memset(nested, '[', 200);
    memset(nested + 200, ']', 200);
    REFUSED(PODFIT_LIMIT, podfit_put(cluster, (podfit_str){nested, sizeof nested}));
}

static void stale_nodes(void) {
    podfit_choices old_layout = {.size = sizeof old_layout, .layout = info_of(cluster).layout};
    podfit_node stale[] = {node_named(cluster, "a"), PODFIT_NO_NODE, UINT64_MAX};
    OK(podfit_delete(cluster, node_json("a", 0, "")));
    OK(podfit_put(cluster, node_json("d", 4, "")));
    for (size_t i = 0; i < LENGTH(stale); i++) {
        podfit_choices choices = {.size = sizeof choices, .candidates = &stale[i], .candidates_len = 1};
        REFUSED(PODFIT_STALE_NODE, podfit_bind(cluster, web, text("web-0"), stale[i]));
        REFUSED(PODFIT_STALE_NODE, podfit_node_name(cluster, stale[i], out.text, sizeof out.text, NULL));
        REFUSED(PODFIT_STALE_NODE, podfit_place(cluster, web, text("web-0"), &choices, &out.node));
    }
    REFUSED(PODFIT_STALE_NODE, podfit_filter(cluster, web, &old_layout, &out.bitmap, 1));
}

static void another_handles_pod_and_node(void) {
    podfit_cluster *other;
    podfit_pod *foreign;
    OK(podfit_cluster_new(NULL, &other));
    OK(podfit_put(other, node_json("c", 16, "")));
    OK(podfit_compile(other, pod_json("web", 3, ""), &foreign));
    REFUSED(PODFIT_STALE_NODE, podfit_bind(cluster, web, text("web-0"), node_named(other, "c")));
    podfit_cluster_free(other);

    podfit_str name = PODFIT_STR("web-0");
    REFUSED(PODFIT_FOREIGN_POD, podfit_filter(cluster, foreign, NULL, &out.bitmap, 1));
    REFUSED(PODFIT_FOREIGN_POD, podfit_score(cluster, foreign, NULL, out.scores, 3));
    REFUSED(PODFIT_FOREIGN_POD, podfit_place(cluster, foreign, name, NULL, &out.node));
    REFUSED(PODFIT_FOREIGN_POD, podfit_place_replicas(cluster, foreign, &name, 1, NULL, out.nodes));
    REFUSED(PODFIT_FOREIGN_POD, podfit_bind(cluster, foreign, name, node_named(cluster, "a")));
    REFUSED(PODFIT_FOREIGN_POD, podfit_preemption(cluster, foreign, &out.node, out.text, sizeof out.text, NULL));
    REFUSED(PODFIT_FOREIGN_POD, podfit_refusal(cluster, foreign, out.text, sizeof out.text, NULL));
    REFUSED(PODFIT_FOREIGN_POD, podfit_explain(cluster, foreign, out.text, sizeof out.text, NULL));
    podfit_pod_free(foreign);
}

static void calls_out_of_turn(void) {
    REFUSED(PODFIT_NO_TRANSACTION, podfit_commit(cluster));
    REFUSED(PODFIT_NO_TRANSACTION, podfit_rollback(cluster));
    REFUSED(PODFIT_NOT_FOUND, podfit_node_find(cluster, text("z"), &out.node));
    REFUSED(PODFIT_NOT_FOUND, podfit_unbind(cluster, text("default/web-0")));
    REFUSED(PODFIT_NOT_FOUND, podfit_compile_stored(cluster, text("default/web-0"), &out.pod));
    OK(podfit_put(cluster, pod_json("web-0", 3, "")));
    REFUSED(PODFIT_NOT_BOUND, podfit_unbind(cluster, text("default/web-0")));
    SAME(place("web-0", NULL), "c");
    REFUSED(PODFIT_ALREADY_BOUND, podfit_place(cluster, web, text("web-0"), NULL, &out.node));
    REFUSED(PODFIT_ALREADY_BOUND, podfit_bind(cluster, web, text("web-0"), node_named(cluster, "a")));
    podfit_str twice[] = {PODFIT_STR("web-1"), PODFIT_STR("web-2"), PODFIT_STR("web-1")};
    REFUSED(PODFIT_ALREADY_BOUND, podfit_place_replicas(cluster, web, twice, 3, NULL, out.nodes));
}

static void structs_of_other_versions(void) {
    struct {
        podfit_choices known;
        uint64_t later;
    } choices = {{.size = sizeof choices}, 0};
    SAME(place("web-0", &choices.known), "c");
    choices.later = 1;
    REFUSED(PODFIT_BAD_ARGUMENT, podfit_place(cluster, web, text("web-1"), &choices.known, &out.node));
    REFUSED(PODFIT_BAD_ARGUMENT, podfit_place(cluster, web, text("web-1"), &(podfit_choices){0}, &out.node));

    struct {
        podfit_info known;
        uint64_t later;
    } info = {{.size = sizeof info}, 7};
    OK(podfit_cluster_info(cluster, &info.known));
    CHECK(info.known.size == sizeof info && info.known.nodes == 3 && info.later == 7);
}

static void the_error_text_stays_on_the_handle(void) {
    EXPECT(PODFIT_BAD_OBJECT, podfit_put(cluster, node_json("d", 1, "'taints':7,")));
    OK(podfit_begin(cluster));
    EXPECT(PODFIT_SHORT_BUFFER, podfit_error(cluster, out.text, 4, NULL));
    OK(podfit_error(cluster, out.text, sizeof out.text, NULL));
    CONTAINS(out.text, "Node d: spec.taints: ");
    SAME(podfit_status_name(PODFIT_INTERNAL), "PODFIT_INTERNAL");
    SAME(podfit_status_name(-1), "unknown");
}

const test misuse_tests[] = {
    TEST(null_pointers),
    TEST(short_buffers),
    TEST(bad_text),
    TEST(bad_objects),
    TEST(limits),
    TEST(stale_nodes),
    TEST(another_handles_pod_and_node),
    TEST(calls_out_of_turn),
    TEST(structs_of_other_versions),
    TEST(the_error_text_stays_on_the_handle),
    {0},
};
