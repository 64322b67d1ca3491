// What the tests and the benchmark share. Any surprise ends the program.

#ifndef SUPPORT_H
#define SUPPORT_H

#include <podfit.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s", #condition))
#define EXPECT(status, call) expect_status(__FILE__, __LINE__, #call, (status), (call))
#define OK(call) EXPECT(PODFIT_OK, call)
#define SAME(found, expected) expect_text(__FILE__, __LINE__, (found), (expected), true)
#define CONTAINS(found, part) expect_text(__FILE__, __LINE__, (found), (part), false)
#define LENGTH(array) (sizeof(array) / sizeof *(array))

void fail(const char *file, int line, const char *format, ...);
void expect_status(const char *file, int line, const char *call, podfit_status expected, podfit_status found);
void expect_text(const char *file, int line, const char *found, const char *expected, bool whole);

// As printf, with ' for ". The text lasts for the next seven calls on this thread.
podfit_str text(const char *format, ...);

// A seeded draw below `limit`.
uint32_t draw(uint32_t limit);

// The node's name, or "" for PODFIT_NO_NODE. It lasts as long as a `text`.
const char *name_of(podfit_cluster *cluster, podfit_node node);
podfit_node node_named(podfit_cluster *cluster, const char *name);
podfit_info info_of(podfit_cluster *cluster);

// The pod's explanation, which the caller frees.
char *explanation(podfit_cluster *cluster, const podfit_pod *pod);

#endif
