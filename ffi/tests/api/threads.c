// Clones, and calls from several threads.

#include <dirent.h>
#include <pthread.h>

#include "fixture.h"

static void no_thread_was_started(void) {
    size_t threads = 0;
    CHECK(room() == 8);
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        threads += task->d_name[0] != '.';
    }
    closedir(tasks);
    CHECK(threads == 1);
}

static void clones_go_their_own_ways(void) {
    podfit_cluster *clone;
    OK(podfit_begin(cluster));
    SAME(place("web-0", NULL), "c");
    OK(podfit_cluster_clone(cluster, &clone));
    OK(podfit_rollback(cluster));
    CHECK(info_of(cluster).pods == 0 && info_of(clone).pods == 1 && info_of(clone).transactions == 0);
    OK(podfit_bind(clone, web, text("web-1"), node_named(cluster, "a")));

    OK(podfit_put(cluster, node_json("d", 4, "")));
    OK(podfit_put(clone, node_json("e", 4, "")));
    EXPECT(PODFIT_STALE_NODE, podfit_bind(clone, web, text("web-2"), node_named(cluster, "d")));
    CHECK(info_of(cluster).layout != info_of(clone).layout && room() == 9);
    podfit_cluster_free(cluster);
    cluster = clone;
    CHECK(room() == 7);
}

static void *place_on_both(void *name) {
    podfit_cluster *clone;
    podfit_node node;
    OK(podfit_cluster_clone(cluster, &clone));
    for (int i = 0; i < 4; i++) {
        OK(podfit_place(clone, web, text("own-%d", i), NULL, &node));
        OK(podfit_place(cluster, web, text("%s-%d", (const char *)name, i), NULL, &node));
    }
    podfit_cluster_free(clone);
    return NULL;
}

static void threads_share_a_handle_and_a_pod(void) {
    char names[][2] = {"w", "x", "y", "z"};
    pthread_t threads[LENGTH(names)];
    for (size_t i = 0; i < LENGTH(names); i++) {
        CHECK(pthread_create(&threads[i], NULL, place_on_both, names[i]) == 0);
    }
    for (size_t i = 0; i < LENGTH(names); i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
    }
    CHECK(info_of(cluster).pods == 8 && room() == 0);
}

const test thread_tests[] = {
    TEST(no_thread_was_started),
    TEST(clones_go_their_own_ways),
    TEST(threads_share_a_handle_and_a_pod),
    {0},
};
