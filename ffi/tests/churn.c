// Changes a handle at random, with ever-new names and labels, and keeps its own record of what it should hold. Ten
// times on the way, a fresh handle built from that record must answer the same and take at least half the memory.
//
//   churn OPERATIONS

#define _POSIX_C_SOURCE 200809L

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

enum { NODES = 200, PODS = 4000, SERVICES = 20, LIVE_APPS = 100, PROBES = 16, UNDO = 64, ROUNDS = 10 };

// A node, a pod or a Service. Names are numbers, and 0 is none.
typedef struct {
    uint32_t name, uid, revision, app, node, nominated;
    bool assumed;
} object;

static object nodes[NODES], pods[PODS], services[SERVICES];
static uint32_t last_name, first_app;
static podfit_cluster *cluster;

// The record's side of the open transaction.
static struct {
    object *where, before;
} undo[UNDO];
static size_t undo_len;
static bool in_transaction;

static void record(object *where, object now) {
    if (in_transaction) {
        undo[undo_len].where = where, undo[undo_len++].before = *where;
    }
    *where = now;
}

static podfit_str node_json(object node) {
    const char *taint = "'taints':[{'key':'fault-%u', 'effect':'%s'}]";
    const char *spec = node.revision % 8 < 2 ? text(taint, node.revision, node.revision % 8 ? "PreferNoSchedule" : "NoSchedule").data : "";
    return text("{'apiVersion':'v1', 'kind':'Node', 'metadata':{'name':'node-%u', 'labels':{'rack':'rack-%u',"
                " 'kubernetes.io/hostname':'node-%u', 'topology.kubernetes.io/zone':'zone-%u', 'build-%u':'yes'}},"
                " 'spec':{%s}, 'status':{'allocatable':{'cpu':'%u', 'memory':'64Gi', 'pods':'40'},"
                " 'images':[{'names':['app-%u:1'], 'sizeBytes':500000000}]}}",
                node.name, node.revision / 2000, node.name, node.name % 3, node.revision, spec, 8 + node.revision % 16, node.app);
}

static const char *rules_of(uint32_t app) {
    const char *term = "'topologyKey':'%s', 'labelSelector':{'matchLabels':{'app':'app-%u'}}";
    switch (app % 6) {
        case 0:
            return text("'topologySpreadConstraints':[{'maxSkew':2, 'whenUnsatisfiable':'DoNotSchedule', %s},"
                        " {'maxSkew':1, 'whenUnsatisfiable':'ScheduleAnyway', %s}],",
                        text(term, "topology.kubernetes.io/zone", app).data, text(term, "kubernetes.io/hostname", app).data).data;
        case 1:
            return text("'affinity':{'podAntiAffinity':{'requiredDuringSchedulingIgnoredDuringExecution':[{%s}]}},",
                        text(term, "kubernetes.io/hostname", app).data).data;
        case 2:
            return text("'affinity':{'podAffinity':{'preferredDuringSchedulingIgnoredDuringExecution':"
                        "[{'weight':50, 'podAffinityTerm':{%s}}]}},", text(term, "rack", app + 1).data).data;
        case 3:
            return text("'tolerations':[{'operator':'Exists'}, {'key':'app-%u', 'operator':'Exists'}],", app).data;
        case 4:
            return text("'nodeSelector':{'topology.kubernetes.io/zone':'zone-%u'},", app / 6 % 3).data;
        default:
            return "";
    }
}

static podfit_str pod_json(object pod) {
    return text("{'apiVersion':'v1', 'kind':'Pod', 'metadata':{'name':'pod-%u', 'namespace':'team-%u', 'uid':'%u',"
                " 'labels':{'app':'app-%u', 'revision':'%u'}}, 'spec':{%s %s 'priority':%u, 'containers':[{'name':'main',"
                " 'image':'app-%u:1', 'resources':{'requests':{'cpu':'%um', 'memory':'%uMi'}}}]}%s}",
                pod.name, pod.app / 16, pod.uid, pod.app, pod.revision, rules_of(pod.app),
                pod.node ? text("'nodeName':'node-%u',", pod.node).data : "", pod.app % 5, pod.app,
                pod.app % 13 ? 100 + pod.app * 37 % 1500 : 20000, 64 + pod.app * 91 % 4000,
                pod.nominated ? text(", 'status':{'nominatedNodeName':'node-%u'}", pod.nominated).data : "");
}

static podfit_str service_json(object service) {
    return text("{'apiVersion':'v1', 'kind':'Service', 'metadata':{'name':'service-%u', 'namespace':'team-%u'},"
                " 'spec':{'selector':{'app':'app-%u'}}}", service.name, service.app / 16, service.app);
}

static podfit_str key_of(object pod) { return text("team-%u/pod-%u", pod.app / 16, pod.name); }

static object new_object(void) {
    last_name++;
    return (object){.name = last_name, .uid = last_name, .app = first_app + draw(LIVE_APPS)};
}

// Each sends a bare object or a line of a watch.
static podfit_str line(const char *type, podfit_str json) { return text("{'type':'%s', 'object':%s}", type, json.data); }
static void put(podfit_str json) { OK(draw(2) ? podfit_put(cluster, json) : podfit_watch(cluster, line("MODIFIED", json))); }
static void delete(podfit_str json) { OK(draw(2) ? podfit_delete(cluster, json) : podfit_watch(cluster, line("DELETED", json))); }

static void change(object *where, podfit_str (*json)(object)) {
    object now = where->name ? *where : new_object();
    if (where->name && draw(4) == 0) {
        delete(json(now));
        now.name = 0;
    } else {
        now.revision = ++last_name;
        put(json(now));
    }
    record(where, now);
}

// Lets podfit choose a node for a waiting pod, or sometimes chooses one.
static uint32_t schedule(object pod) {
    podfit_pod *compiled;
    podfit_node node;
    uint32_t name = draw(8) ? 0 : nodes[draw(NODES)].name;
    OK(podfit_compile_stored(cluster, key_of(pod), &compiled));
    if (name) {
        OK(podfit_bind(cluster, compiled, text("pod-%u", pod.name), node_named(cluster, text("node-%u", name).data)));
    } else {
        OK(podfit_place(cluster, compiled, text("pod-%u", pod.name), NULL, &node));
        sscanf(name_of(cluster, node), "node-%u", &name);
    }
    podfit_pod_free(compiled);
    return name;
}

static void change_pod(object *where) {
    object pod = *where;
    if (!pod.name) {
        pod = new_object();
        pod.node = draw(3) ? 0 : nodes[draw(NODES)].name;
        put(pod_json(pod));
    } else if (draw(5) == 0) {
        if (draw(2)) {
            delete(pod_json(pod));
        } else {
            OK(podfit_delete_pod(cluster, key_of(pod)));
        }
        pod.name = 0;
    } else if (draw(10) == 0) {
        // It is made anew, and word that the old one has gone comes late.
        pod = (object){.name = pod.name, .uid = ++last_name, .app = pod.app};
        put(pod_json(pod));
        OK(podfit_watch(cluster, line("DELETED", pod_json(*where))));
    } else if (!pod.node && draw(8) == 0) {
        pod.nominated = nodes[draw(NODES)].name;
        OK(podfit_nominate(cluster, key_of(pod), pod.nominated ? node_named(cluster, text("node-%u", pod.nominated).data) : 0));
    } else if (!pod.node) {
        pod.node = schedule(pod);
        pod.assumed = pod.node != 0;
        pod.nominated = pod.assumed ? 0 : pod.nominated;
    } else if (pod.assumed && draw(4) == 0) {
        OK(podfit_unbind(cluster, key_of(pod)));
        pod.node = 0, pod.assumed = false;
    } else {
        // An update: the echo of a binding, or one that was sent before it.
        pod.revision = draw(4) ? pod.revision : ++last_name;
        pod.assumed = pod.assumed && draw(2);
        object sent = pod;
        sent.node = pod.assumed ? 0 : pod.node;
        put(pod_json(sent));
    }
    record(where, pod);
}

static void end_transaction(void) {
    bool keep = draw(2);
    OK(keep ? podfit_commit(cluster) : podfit_rollback(cluster));
    while (!keep && undo_len--) {
        *undo[undo_len].where = undo[undo_len].before;
    }
    undo_len = 0, in_transaction = false;
}

static void operate(void) {
    uint32_t roll = draw(100);
    first_app += draw(200) == 0;
    if (in_transaction && (undo_len == UNDO || roll < 10)) {
        end_transaction();
    } else if (!in_transaction && roll < 3) {
        OK(podfit_begin(cluster));
        in_transaction = true;
    } else if (roll >= 98) {
        change(&nodes[draw(NODES)], node_json);
    } else if (roll == 97) {
        change(&services[draw(SERVICES)], service_json);
    } else {
        change_pod(&pods[draw(PODS)]);
    }
}

// Sends a new list, as after a watch has broken off, during which some of the objects went.
static void list_again(const char *kind, object *objects, size_t count, podfit_str (*json)(object)) {
    char *list;
    size_t len, listed = 0;
    FILE *out = open_memstream(&list, &len);
    fprintf(out, "{\"kind\": \"%sList\", \"items\": [", kind);
    for (object *it = objects; it < objects + count; it++) {
        it->name = draw(10) ? it->name : 0;
        if (it->name) {
            object sent = *it;
            sent.node = sent.assumed ? 0 : sent.node;
            fprintf(out, "%s%s", listed++ ? "," : "", json(sent).data);
        }
    }
    fputs("]}", out);
    fclose(out);
    OK(podfit_replace(cluster, PODFIT_STR(kind), PODFIT_STR(list)));
    free(list);
}

static void put_all(podfit_cluster *fresh, const object *objects, size_t count, podfit_str (*json)(object)) {
    for (size_t i = 0; i < count; i++) {
        if (objects[i].name) {
            OK(podfit_put(fresh, json(objects[i])));
        }
    }
}

// Writes down all that a handle says of a pod, with names for ids.
static void ask(podfit_cluster *asked, const podfit_pod *pod, FILE *answers) {
    static int64_t scores[NODES + PODS];
    static uint64_t bitmap[PODFIT_WORDS(NODES + PODS)];
    char victims[4096], *json = explanation(asked, pod);
    podfit_node node;
    OK(podfit_filter(asked, pod, NULL, bitmap, LENGTH(bitmap)));
    OK(podfit_score(asked, pod, NULL, scores, LENGTH(scores)));
    OK(podfit_preemption(asked, pod, &node, victims, sizeof victims, NULL));
    fprintf(answers, "%s\n%s %s\n", json, name_of(asked, node), victims);
    free(json);
    podfit_node best[4];
    size_t count;
    for (int preempting = 0; preempting < 2; preempting++) {
        OK(preempting ? podfit_preemption_candidates(asked, pod, NULL, best, LENGTH(best), &count)
                      : podfit_best(asked, pod, NULL, best, NULL, LENGTH(best), &count));
        for (size_t i = 0; i < count; i++) {
            OK(podfit_victims(asked, pod, best[i], victims, sizeof victims, NULL));
            fprintf(answers, "%s %s\n", name_of(asked, best[i]), victims);
        }
    }
    for (size_t i = 0; i < NODES; i++) {
        if (nodes[i].name) {
            size_t slot = PODFIT_SLOT(node_named(asked, text("node-%u", nodes[i].name).data));
            CHECK((bitmap[slot / 64] >> slot % 64 & 1) == (scores[slot] != PODFIT_NO_SCORE));
            fprintf(answers, "node-%u %lld\n", nodes[i].name, (long long)scores[slot]);
        }
    }
    OK(podfit_begin(asked));
    for (int i = 0; i < 20; i++) {
        OK(podfit_place(asked, pod, text("probe-%d", i), NULL, &node));
        fprintf(answers, "%s\n", name_of(asked, node));
    }
    OK(podfit_rollback(asked));
}

// `veteran` is a pod of the first app, compiled whenever the handle was made.
static FILE *answers_of(podfit_cluster *asked, const podfit_pod *veteran) {
    FILE *answers = tmpfile();
    fprintf(answers, "%zu nodes, %zu pods\n", info_of(asked).nodes, info_of(asked).pods);
    static double allocatable[NODES + PODS], available[NODES + PODS];
    OK(podfit_resource(asked, text("cpu"), allocatable, available, LENGTH(available)));
    for (const object *it = nodes; it < nodes + NODES; it++) {
        if (it->name) {
            podfit_node node = node_named(asked, text("node-%u", it->name).data);
            char keys[8192];
            size_t len;
            OK(podfit_node_pods(asked, node, keys, sizeof keys, &len));
            fprintf(answers, "%g of %g, %zu\n", available[PODFIT_SLOT(node)], allocatable[PODFIT_SLOT(node)], len);
        }
    }
    ask(asked, veteran, answers);
    for (uint32_t probe = 0; probe < PROBES; probe++) {
        podfit_pod *pod;
        OK(podfit_compile(asked, pod_json((object){.name = UINT32_MAX, .app = first_app + 5 * probe}), &pod));
        ask(asked, pod, answers);
        podfit_pod_free(pod);
    }
    rewind(answers);
    return answers;
}

static void expect_same(FILE *found, FILE *expected) {
    char line[1024], expected_line[1024];
    while (fgets(expected_line, sizeof expected_line, expected)) {
        CHECK(fgets(line, sizeof line, found));
        SAME(line, expected_line);
    }
    CHECK(fgetc(found) == EOF);
    fclose(found), fclose(expected);
}

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    const size_t operations = strtoul(argv[1], NULL, 10), empty = heap_bytes();
    const object first_pod = {.name = UINT32_MAX};
    podfit_pod *veteran;
    OK(podfit_cluster_new(NULL, &cluster));
    OK(podfit_compile(cluster, pod_json(first_pod), &veteran));
    for (size_t i = 0; i < NODES; i++) {
        change(&nodes[i], node_json);
    }

    double worst = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        const podfit_str policy = round % 2 ? PODFIT_STR("") : PODFIT_STR("request.cpu * free.pods - free.cpu");
        OK(podfit_set_policy(cluster, policy));
        list_again("Node", nodes, NODES, node_json);
        list_again("Service", services, SERVICES, service_json);
        list_again("Pod", pods, PODS, pod_json);
        for (size_t done = 0; done < operations / ROUNDS || in_transaction; done++) {
            operate();
        }
        FILE *found = answers_of(cluster, veteran);
        size_t churned = heap_bytes() - empty;

        podfit_cluster *fresh;
        podfit_pod *recruit;
        OK(podfit_cluster_new(NULL, &fresh));
        OK(podfit_set_policy(fresh, policy));
        put_all(fresh, nodes, NODES, node_json);
        put_all(fresh, services, SERVICES, service_json);
        put_all(fresh, pods, PODS, pod_json);
        OK(podfit_compile(fresh, pod_json(first_pod), &recruit));
        FILE *expected = answers_of(fresh, recruit);
        double ratio = (double)churned / (double)(heap_bytes() - empty - churned);
        expect_same(found, expected);
        podfit_pod_free(recruit);
        podfit_cluster_free(fresh);
        worst = ratio > worst ? ratio : worst;
    }
    printf("%zu operations: the same answers as a fresh handle, in at most %.2f times its memory\n", operations, worst);
    CHECK(worst <= 2);
    podfit_pod_free(veteran);
    podfit_cluster_free(cluster);
    return 0;
}
