// Each test starts with nodes a, b and c of 4, 8 and 16 cores, and a compiled pod of 3 cores.

#ifndef FIXTURE_H
#define FIXTURE_H

#include "../support.h"

typedef struct {
    const char *name;
    void (*run)(void);
} test;

#define TEST(function) {#function, function}

// Each list ends with an empty entry.
extern const test deciding_tests[], misuse_tests[], operating_tests[], table_tests[], thread_tests[], watching_tests[];

extern podfit_cluster *cluster;
extern podfit_pod *web;

// `spec` is more fields for the spec, each followed by a comma.
podfit_str node_json(const char *name, int cores, const char *spec);
podfit_str pod_json(const char *name, int cores, const char *spec);

// Places a replica of `web`, and returns the name of its node.
const char *place(const char *name, const podfit_choices *choices);
const char *node_of(const char *key);

// How many more replicas of `web` fit.
int room(void);

#endif
