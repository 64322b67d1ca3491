// Filtering, scoring, placing and preempting.

#include <stdlib.h>

#include "fixture.h"

static size_t slot(const char *name) { return PODFIT_SLOT(node_named(cluster, name)); }

static uint64_t bit(const char *name) { return UINT64_C(1) << slot(name); }

static void filter_fills_the_whole_bitmap(void) {
    uint64_t bitmap[2] = {UINT64_MAX, UINT64_MAX};
    OK(podfit_bind(cluster, web, text("web-0"), node_named(cluster, "a")));
    OK(podfit_filter(cluster, web, NULL, bitmap, 2));
    CHECK(bitmap[0] == (bit("b") | bit("c")) && bitmap[1] == 0);
}

static void scores_are_the_weighted_totals(void) {
    int64_t scores[4];
    OK(podfit_put(cluster, node_json("b", 8, "'unschedulable':true,")));
    OK(podfit_score(cluster, web, NULL, scores, 4));
    // TaintToleration, NodeResourcesFit and NodeResourcesBalancedAllocation.
    CHECK(scores[slot("a")] == 300 + 61 + 63 && scores[slot("c")] == 300 + 89 + 91);
    CHECK(scores[slot("b")] == PODFIT_NO_SCORE && scores[3] == PODFIT_NO_SCORE);

    char *json = explanation(cluster, web);
    CONTAINS(json, text("{'chosen':'c','message':null,").data);
    CONTAINS(json, text("'name':'b','feasible':false,'reasons':['node(s) were unschedulable']").data);
    CONTAINS(json, text("'NodeResourcesFit':89").data);
    CONTAINS(json, text("'total':480").data);
    free(json);
}

static void replicas_go_where_single_calls_would_put_them(void) {
    const char *expected[] = {"c", "b", "c", "c", "a", "b", "c", "c", ""};
    const char *letters = "rstuvwxyz";
    podfit_str names[LENGTH(expected)];
    podfit_node nodes[LENGTH(expected)];

    OK(podfit_begin(cluster));
    for (size_t i = 0; i < LENGTH(expected); i++) {
        names[i] = (podfit_str){letters + i, 1};
        SAME(place(text("%c", letters[i]).data, NULL), expected[i]);
    }
    OK(podfit_rollback(cluster));
    OK(podfit_place_replicas(cluster, web, names, LENGTH(names), NULL, nodes));
    for (size_t i = 0; i < LENGTH(expected); i++) {
        SAME(name_of(cluster, nodes[i]), expected[i]);
    }
    CHECK(info_of(cluster).pods == 8);

    char why[256];
    OK(podfit_refusal(cluster, web, why, sizeof why, NULL));
    SAME(why, "0/3 nodes are available: 3 Insufficient cpu.");
}

static void candidates_and_masks_restrict_a_call(void) {
    podfit_node candidates[] = {node_named(cluster, "a"), node_named(cluster, "b")};
    podfit_choices choices = {.size = sizeof choices, .candidates = candidates, .candidates_len = 2};
    SAME(place("web-0", &choices), "b");

    uint64_t mask = bit("a") | bit("c") | UINT64_C(1) << 63, bitmap;
    choices.mask = &mask, choices.mask_len = 1;
    OK(podfit_filter(cluster, web, &choices, &bitmap, 1));
    CHECK(bitmap == bit("a"));
    SAME(place("web-1", &choices), "a");
    SAME(place("web-2", &choices), "");

    choices = (podfit_choices){.size = sizeof choices, .candidates = candidates, .candidates_len = 0};
    SAME(place("web-2", &choices), "");
    SAME(place("web-2", NULL), "c");
}

static void scores_are_normalised_over_the_candidates(void) {
    const char *term = "{'weight':%d, 'preference':{'matchFields':[{'key':'metadata.name', 'operator':'In', 'values':['%s']}]}}";
    podfit_str affinity = text("'affinity':{'nodeAffinity':{'preferredDuringSchedulingIgnoredDuringExecution':[%s, %s]}},",
                               text(term, 10, "a").data, text(term, 100, "c").data);
    podfit_pod *choosy;
    OK(podfit_compile(cluster, pod_json("choosy", 3, affinity.data), &choosy));

    int64_t among_all[3], among_two[3];
    uint64_t mask = bit("a") | bit("b");
    podfit_choices choices = {.size = sizeof choices, .mask = &mask, .mask_len = 1};
    OK(podfit_score(cluster, choosy, NULL, among_all, 3));
    OK(podfit_score(cluster, choosy, &choices, among_two, 3));
    CHECK(among_two[slot("a")] - among_all[slot("a")] == 2 * (100 - 10));
    CHECK(among_two[slot("c")] == PODFIT_NO_SCORE);
    podfit_pod_free(choosy);
}

static void extra_scores_count_and_ties_go_by_name(void) {
    int32_t extra[3] = {0};
    int64_t scores[3];
    podfit_choices choices = {.size = sizeof choices, .extra_scores = extra, .extra_scores_len = 3};
    extra[slot("a")] = 480 - 424;
    extra[slot("b")] = INT32_MIN;
    OK(podfit_score(cluster, web, &choices, scores, 3));
    CHECK(scores[slot("a")] == 480 && scores[slot("c")] == 480 && scores[slot("b")] < INT32_MIN + 500);
    SAME(place("web-0", &choices), "a");
    SAME(place("web-1", &choices), "c");
}

static void the_version_picks_the_balance_score(void) {
    const char *versions[] = {"", "1.34", "1.36"};
    int64_t totals[LENGTH(versions)];
    podfit_cluster *own;
    for (size_t at = 0; at < LENGTH(versions); at++) {
        podfit_pod *pod;
        OK(podfit_cluster_new(&(podfit_config){.size = sizeof(podfit_config), .kubernetes = text(versions[at])}, &own));
        OK(podfit_put(own, node_json("a", 4, "")));
        OK(podfit_compile(own, pod_json("web", 3, ""), &pod));
        OK(podfit_score(own, pod, NULL, &totals[at], 1));
        podfit_pod_free(pod);
        podfit_cluster_free(own);
    }
    CHECK(totals[0] == totals[1] && totals[1] != totals[2]);
    podfit_config wrong = {.size = sizeof wrong, .kubernetes = text("latest")};
    CHECK(podfit_cluster_new(&wrong, &own) == PODFIT_BAD_ARGUMENT);
}

static void a_seed_spreads_ties(void) {
    int32_t extra[3] = {0};
    podfit_choices choices = {.size = sizeof choices, .extra_scores = extra, .extra_scores_len = 3};
    const podfit_choices *ways[] = {NULL, &choices};
    for (size_t way = 0; way < LENGTH(ways); way++) {
        unsigned chosen = 0;
        for (uint64_t seed = 1; seed <= 16; seed++) {
            podfit_cluster *seeded;
            podfit_pod *pod;
            podfit_node node;
            OK(podfit_cluster_new(&(podfit_config){.size = sizeof(podfit_config), .seed = seed}, &seeded));
            OK(podfit_put(seeded, node_json("a", 4, "")));
            OK(podfit_put(seeded, node_json("b", 4, "")));
            OK(podfit_compile(seeded, pod_json("web", 3, ""), &pod));
            OK(podfit_place(seeded, pod, text("web-0"), ways[way], &node));
            chosen |= 1u << PODFIT_SLOT(node);
            podfit_pod_free(pod);
            podfit_cluster_free(seeded);
        }
        CHECK(chosen == 3);
    }
}

static void bind_is_unfiltered_and_unbind_frees_the_room(void) {
    podfit_node a = node_named(cluster, "a");
    OK(podfit_bind(cluster, web, text("web-0"), a));
    OK(podfit_bind(cluster, web, text("web-1"), a));
    CHECK(room() == 7);
    OK(podfit_unbind(cluster, text("default/web-0")));
    OK(podfit_unbind(cluster, text("default/web-1")));
    SAME(node_of("default/web-0"), "");
    CHECK(room() == 8);
    SAME(place("web-0", NULL), "c");
    CHECK(info_of(cluster).pods == 2);
}

static void preemption_names_victims_and_changes_nothing(void) {
    OK(podfit_put(cluster, text("{'apiVersion':'scheduling.k8s.io/v1', 'kind':'PriorityClass',"
                                " 'metadata':{'name':'urgent'}, 'value':1000}")));
    podfit_pod *urgent;
    podfit_node node;
    char victims[64];
    OK(podfit_compile(cluster, pod_json("urgent", 15, "'priorityClassName':'urgent',"), &urgent));
    OK(podfit_preemption(cluster, urgent, &node, victims, sizeof victims, NULL));
    SAME(name_of(cluster, node), "c");
    SAME(victims, "");

    OK(podfit_put(cluster, pod_json("large", 10, "'nodeName':'c',")));
    OK(podfit_put(cluster, pod_json("small", 1, "'nodeName':'c',")));
    OK(podfit_preemption(cluster, urgent, &node, victims, sizeof victims, NULL));
    SAME(name_of(cluster, node), "c");
    SAME(victims, "default/large\n");
    SAME(node_of("default/large"), "c");
    podfit_pod_free(urgent);

    OK(podfit_compile(cluster, pod_json("humble", 15, ""), &urgent));
    OK(podfit_preemption(cluster, urgent, &node, victims, sizeof victims, NULL));
    CHECK(node == PODFIT_NO_NODE);
    podfit_pod_free(urgent);
}

static void the_profile_comes_from_a_configuration(void) {
    podfit_pod *own;
    podfit_node node;
    OK(podfit_compile(cluster, pod_json("own", 3, "'schedulerName':'mine',"), &own));
    OK(podfit_place(cluster, own, text("own-0"), NULL, &node));
    SAME(name_of(cluster, node), "c");
    podfit_pod_free(own);

    OK(podfit_put(cluster, text("{'apiVersion':'kubescheduler.config.k8s.io/v1', 'kind':'KubeSchedulerConfiguration',"
                                " 'profiles':[{'pluginConfig':[{'name':'NodeResourcesFit', 'args':{'scoringStrategy':"
                                "{'type':'MostAllocated', 'resources':[{'name':'cpu', 'weight':1}]}}}]}]}")));
    SAME(place("web-0", NULL), "a");
}

static void volumes_are_reserved_until_unbound(void) {
    OK(podfit_put(cluster, text("{'apiVersion':'storage.k8s.io/v1', 'kind':'StorageClass', 'metadata':{'name':'local'},"
                                " 'provisioner':'kubernetes.io/no-provisioner', 'volumeBindingMode':'WaitForFirstConsumer'}")));
    const char *mode = "'storageClassName':'local', 'accessModes':['ReadWriteOnce']";
    OK(podfit_put(cluster, text("{'apiVersion':'v1', 'kind':'PersistentVolume', 'metadata':{'name':'disk'},"
                                " 'spec':{%s, 'capacity':{'storage':'1Gi'}}}", mode)));
    podfit_pod *pods[2];
    for (int i = 0; i < 2; i++) {
        OK(podfit_put(cluster, text("{'apiVersion':'v1', 'kind':'PersistentVolumeClaim', 'metadata':{'name':'data-%d',"
                                    " 'uid':'%d'}, 'spec':{%s, 'resources':{'requests':{'storage':'1Gi'}}}}", i, i, mode)));
        podfit_str volumes = text("'volumes':[{'name':'data', 'persistentVolumeClaim':{'claimName':'data-%d'}}],", i);
        OK(podfit_compile(cluster, pod_json("db", 1, volumes.data), &pods[i]));
    }

    podfit_node node;
    char reserved[64];
    OK(podfit_place(cluster, pods[0], text("db-0"), NULL, &node));
    OK(podfit_reservations(cluster, text("default/db-0"), reserved, sizeof reserved, NULL));
    SAME(reserved, "data-0=disk\n");
    OK(podfit_begin(cluster));
    OK(podfit_unbind(cluster, text("default/db-0")));
    OK(podfit_rollback(cluster));
    OK(podfit_place(cluster, pods[1], text("db-1"), NULL, &node));
    CHECK(node == PODFIT_NO_NODE);

    OK(podfit_unbind(cluster, text("default/db-0")));
    OK(podfit_place(cluster, pods[1], text("db-1"), NULL, &node));
    CHECK(node != PODFIT_NO_NODE);
    OK(podfit_delete_pod(cluster, text("default/db-1")));
    OK(podfit_place(cluster, pods[0], text("db-0"), NULL, &node));
    CHECK(node != PODFIT_NO_NODE);
    podfit_pod_free(pods[0]);
    podfit_pod_free(pods[1]);
}

static void devices_are_held_until_unbound(void) {
    const char *start = "{'apiVersion':'resource.k8s.io/v1', 'metadata':{'name':'gpu'}, 'kind':";
    OK(podfit_put(cluster, text("%s'DeviceClass'}", start)));
    OK(podfit_put(cluster, text("%s'ResourceSlice', 'spec':{'driver':'example.com', 'nodeName':'a',"
                                " 'pool':{'name':'a', 'resourceSliceCount':1}, 'devices':[{'name':'gpu-0'}]}}", start)));
    OK(podfit_put(cluster, text("%s'ResourceClaimTemplate', 'spec':{'spec':{'devices':{'requests':"
                                "[{'name':'one', 'exactly':{'deviceClassName':'gpu'}}]}}}}", start)));
    podfit_pod *pod;
    OK(podfit_compile(cluster, pod_json("ml", 1, "'resourceClaims':[{'name':'own', 'resourceClaimTemplateName':'gpu'}],"), &pod));

    podfit_node node;
    char devices[64];
    OK(podfit_place(cluster, pod, text("ml-0"), NULL, &node));
    OK(podfit_devices(cluster, text("default/ml-0"), devices, sizeof devices, NULL));
    SAME(devices, "ml-0-own one example.com a gpu-0\n");
    OK(podfit_place(cluster, pod, text("ml-1"), NULL, &node));
    CHECK(node == PODFIT_NO_NODE);
    OK(podfit_unbind(cluster, text("default/ml-0")));
    OK(podfit_place(cluster, pod, text("ml-1"), NULL, &node));
    SAME(name_of(cluster, node), "a");
    podfit_pod_free(pod);
}

static void a_gang_is_placed_whole_or_not_at_all(void) {
    const podfit_pod *pods[] = {web, web, web, web, web, web};
    podfit_str names[] = {PODFIT_STR("u"), PODFIT_STR("v"), PODFIT_STR("w"), PODFIT_STR("x"), PODFIT_STR("y"), PODFIT_STR("z")};
    podfit_node nodes[6];
    OK(podfit_place_gang(cluster, pods, names, 6, 6, PODFIT_STR("kubernetes.io/hostname"), nodes));
    CHECK(nodes[0] == PODFIT_NO_NODE && room() == 8);
    OK(podfit_place_gang(cluster, pods, names, 2, 2, PODFIT_STR("kubernetes.io/hostname"), nodes));
    SAME(name_of(cluster, nodes[0]), "b");
    CHECK(nodes[1] == nodes[0] && room() == 6);
}

const test deciding_tests[] = {
    TEST(filter_fills_the_whole_bitmap),
    TEST(scores_are_the_weighted_totals),
    TEST(replicas_go_where_single_calls_would_put_them),
    TEST(candidates_and_masks_restrict_a_call),
    TEST(scores_are_normalised_over_the_candidates),
    TEST(extra_scores_count_and_ties_go_by_name),
    TEST(the_version_picks_the_balance_score),
    TEST(a_seed_spreads_ties),
    TEST(bind_is_unfiltered_and_unbind_frees_the_room),
    TEST(preemption_names_victims_and_changes_nothing),
    TEST(the_profile_comes_from_a_configuration),
    TEST(volumes_are_reserved_until_unbound),
    TEST(devices_are_held_until_unbound),
    TEST(a_gang_is_placed_whole_or_not_at_all),
    {0},
};
