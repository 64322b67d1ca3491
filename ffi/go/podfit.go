// Package podfit gives a scheduler that owns its loop kube-scheduler's decisions, through libpodfit.
//
// Each method is the function of podfit.h with that name, where the details are. Nodes go by name, and pods by the key
// "namespace/name". Calls on one Cluster take turns, and a call that fails changes nothing.
package podfit

// #cgo pkg-config: podfit
// #include <podfit.h>
import "C"

import (
	"fmt"
	"strings"
	"unsafe"
)

// Cluster is a copy of a cluster that its owner keeps up to date.
type Cluster struct{ handle *C.podfit_cluster }

// Error is the failure of a call.
type Error struct {
	// Status is the name of a podfit_status, such as "PODFIT_NOT_FOUND".
	Status string
	Text   string
}

func (e *Error) Error() string { return e.Status + ": " + e.Text }

// New makes an empty cluster, which the caller closes.
func New() (*Cluster, error) {
	if loaded := C.podfit_abi_version(); loaded != C.PODFIT_ABI_VERSION {
		return nil, fmt.Errorf("libpodfit has ABI %d, and podfit.h %d", loaded, C.PODFIT_ABI_VERSION)
	}
	c := &Cluster{}
	return c, c.check(C.podfit_cluster_new(nil, &c.handle))
}

// Clone makes a copy that shares memory with c until either changes. The caller closes it.
func (c *Cluster) Clone() (*Cluster, error) {
	clone := &Cluster{}
	return clone, c.check(C.podfit_cluster_clone(c.handle, &clone.handle))
}

// Close frees the cluster. No other call on it may be under way.
func (c *Cluster) Close() {
	C.podfit_cluster_free(c.handle)
	c.handle = nil
}

// Put adds or replaces an object, or each item of a list.
func (c *Cluster) Put(json []byte) error { return c.check(C.podfit_put(c.handle, bytes(json))) }

// Watch applies one line of a watch.
func (c *Cluster) Watch(line []byte) error { return c.check(C.podfit_watch(c.handle, bytes(line))) }

// Replace makes the objects of a kind, such as "Pod", those of a new list.
func (c *Cluster) Replace(kind string, list []byte) error {
	return c.check(C.podfit_replace(c.handle, str(kind), bytes(list)))
}

// SetPolicy chooses nodes by a name or an expression, or with "" by the profile's scores.
func (c *Cluster) SetPolicy(policy string) error {
	return c.check(C.podfit_set_policy(c.handle, str(policy)))
}

// Atomically keeps the changes that work makes only if it returns nil.
func (c *Cluster) Atomically(work func() error) error {
	if err := c.check(C.podfit_begin(c.handle)); err != nil {
		return err
	}
	if err := work(); err != nil {
		C.podfit_rollback(c.handle)
		return err
	}
	return c.check(C.podfit_commit(c.handle))
}

// PodsOn gives the keys of a node's pods.
func (c *Cluster) PodsOn(node string) ([]string, error) {
	id, err := c.find(node)
	if err != nil {
		return nil, err
	}
	return c.lines(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_node_pods(c.handle, id, buffer, capacity, length)
	})
}

// Amount is what a node offers of a resource and what its pods leave, in cores, bytes or units.
type Amount struct{ Allocatable, Free float64 }

// Resource gives each node's amount. No node may come or go meanwhile.
func (c *Cluster) Resource(name string) (map[string]Amount, error) {
	info := C.podfit_info{size: C.sizeof_podfit_info}
	if err := c.check(C.podfit_cluster_info(c.handle, &info)); err != nil {
		return nil, err
	}
	ids, all, free := make([]C.podfit_node, info.slots), make([]C.double, info.slots), make([]C.double, info.slots)
	err := c.check(C.podfit_nodes(c.handle, unsafe.SliceData(ids), info.slots))
	if err == nil {
		err = c.check(C.podfit_resource(c.handle, str(name), unsafe.SliceData(all), unsafe.SliceData(free), info.slots))
	}
	names, err := c.names(ids, err)
	amounts := map[string]Amount{}
	for slot, node := range names {
		amounts[node] = Amount{float64(all[slot]), float64(free[slot])}
	}
	delete(amounts, "")
	return amounts, err
}

// find gives no node for "".
func (c *Cluster) find(node string) (id C.podfit_node, err error) {
	if node != "" {
		err = c.check(C.podfit_node_find(c.handle, str(node), &id))
	}
	return id, err
}

// names gives "" for no node, and passes on the failure of the call that gave the ids.
func (c *Cluster) names(ids []C.podfit_node, err error) ([]string, error) {
	names := make([]string, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		if ids[i] != C.PODFIT_NO_NODE {
			names[i], err = c.text(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
				return C.podfit_node_name(c.handle, ids[i], buffer, capacity, length)
			})
		}
	}
	return names, err
}

// writer is a call that writes text.
type writer func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status

// read makes the call, and makes it again with more room if it asks for that.
func (write writer) read() (string, C.podfit_status) {
	for length := C.size_t(255); ; {
		buffer := make([]byte, length+1)
		switch status := write((*C.char)(unsafe.Pointer(&buffer[0])), length+1, &length); status {
		case C.PODFIT_OK:
			return string(buffer[:length]), status
		case C.PODFIT_SHORT_BUFFER:
		default:
			return "", status
		}
	}
}

func (c *Cluster) text(write writer) (string, error) {
	text, status := write.read()
	return text, c.check(status)
}

func (c *Cluster) lines(write writer) ([]string, error) {
	text, err := c.text(write)
	return strings.Fields(text), err
}

// check can ask for the text in a second call, on whatever thread, because the handle holds it.
func (c *Cluster) check(status C.podfit_status) error {
	if status == C.PODFIT_OK {
		return nil
	}
	text, _ := writer(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_error(c.handle, buffer, capacity, length)
	}).read()
	return &Error{C.GoString(C.podfit_status_name(C.int32_t(status))), text}
}

// podfit keeps no pointer past a call, so Go's memory is passed as it is.
func str(text string) C.podfit_str {
	return C.podfit_str{data: (*C.char)(unsafe.Pointer(unsafe.StringData(text))), len: C.size_t(len(text))}
}

func bytes(text []byte) C.podfit_str { return str(unsafe.String(unsafe.SliceData(text), len(text))) }
