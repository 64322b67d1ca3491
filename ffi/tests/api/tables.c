// Nodes and pods from Arrow C streams.

#include "fixture.h"

// The layouts that the Arrow C data and stream interfaces fix.
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

enum { COLUMNS = 4 };

// One row of text, and how many of the structs handed out are yet to be released.
static struct {
    struct ArrowSchema schemas[COLUMNS], *schema_list[COLUMNS];
    struct ArrowArray arrays[COLUMNS], *array_list[COLUMNS];
    const void *buffers[COLUMNS][3];
    int32_t offsets[COLUMNS][2];
    bool sent;
    int unreleased;
    struct ArrowArrayStream stream;
} table;

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL, table.unreleased--; }
static void release_array(struct ArrowArray *array) { array->release = NULL, table.unreleased--; }
static void release_stream(struct ArrowArrayStream *stream) { stream->release = NULL, table.unreleased--; }

static const char *get_last_error(struct ArrowArrayStream *stream) { return (void)stream, NULL; }

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    *schema = (struct ArrowSchema){"+s", "", .n_children = COLUMNS, table.schema_list, .release = release_schema};
    table.unreleased++;
    return (void)stream, 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *array) {
    static const void *no_nulls[1];
    *array = (struct ArrowArray){1, .n_buffers = 1, COLUMNS, no_nulls, table.array_list};
    if (!table.sent) {
        array->release = release_array, table.sent = true, table.unreleased++;
    }
    return (void)stream, 0;
}

// `cells` has each column's name, then its value.
static struct ArrowArrayStream *stream_of(const char *const cells[2 * COLUMNS]) {
    CHECK(table.unreleased == 0);
    for (int i = 0; i < COLUMNS; i++) {
        table.offsets[i][1] = (int32_t)strlen(cells[2 * i + 1]);
        table.buffers[i][1] = table.offsets[i], table.buffers[i][2] = cells[2 * i + 1];
        table.schemas[i] = (struct ArrowSchema){"u", cells[2 * i], .release = release_schema};
        table.arrays[i] = (struct ArrowArray){1, .n_buffers = 3, .buffers = table.buffers[i], .release = release_array};
        table.schema_list[i] = &table.schemas[i], table.array_list[i] = &table.arrays[i];
    }
    table.sent = false, table.unreleased = 1;
    table.stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, NULL};
    return &table.stream;
}

#define ROW(...) stream_of((const char *[]){__VA_ARGS__})

static void tables_add_nodes_and_pods(void) {
    OK(podfit_put_node_table(cluster, ROW("name", "d", "cpu", "30", "memory", "64Gi", "zone", "east")));
    CHECK(room() == 18);
    OK(podfit_put_pod_table(cluster, ROW("name", "running", "cpu", "6", "memory", "1Gi", "node", "d")));
    OK(podfit_put_pod_table(cluster, ROW("name", "waiting", "cpu", "20", "memory", "1Gi", "namespace", "shop")));
    CHECK(room() == 16 && table.unreleased == 0);

    podfit_pod *waiting;
    podfit_node node;
    OK(podfit_compile_stored(cluster, text("shop/waiting"), &waiting));
    OK(podfit_place(cluster, waiting, text("waiting"), NULL, &node));
    SAME(node_of("shop/waiting"), "d");
    podfit_pod_free(waiting);
}

static void a_bad_table_is_refused_and_released(void) {
    char why[256];
    EXPECT(PODFIT_BAD_OBJECT, podfit_put_node_table(cluster, ROW("name", "d", "cpu", "many", "memory", "1Gi", "zone", "")));
    OK(podfit_error(cluster, why, sizeof why, NULL));
    CONTAINS(why, "nodes:1: ");
    CHECK(info_of(cluster).nodes == 3 && table.unreleased == 0);
    EXPECT(PODFIT_BAD_OBJECT, podfit_put_node_table(cluster, &table.stream));
}

const test table_tests[] = {
    TEST(tables_add_nodes_and_pods),
    TEST(a_bad_table_is_refused_and_released),
    {0},
};
