package main

// #cgo pkg-config: podfit
// #include <podfit.h>
import "C"

import (
	"fmt"
	"strings"
	"unsafe"
)

// cluster wraps a handle. podfit keeps no pointer past a call, so Go's memory is passed as it is.
type cluster struct{ handle *C.podfit_cluster }

// decision is what podfit makes of one pod.
type decision struct {
	// node is where the pod now counts, or empty if it fits nowhere.
	node         string
	reservations []reservation
	// If it fits nowhere: why, and the node that it could have once the victims are gone.
	message   string
	nominated string
	victims   []string
}

// reservation is a claim that waits for its pod's node, with the volume picked for it or none if one is to be made.
type reservation struct{ claim, volume string }

func newCluster() (cluster, error) {
	if loaded := C.podfit_abi_version(); loaded != C.PODFIT_ABI_VERSION {
		return cluster{}, fmt.Errorf("libpodfit has ABI %d, and podfit.h %d", loaded, C.PODFIT_ABI_VERSION)
	}
	var handle *C.podfit_cluster
	if status := C.podfit_cluster_new(nil, &handle); status != C.PODFIT_OK {
		return cluster{}, fmt.Errorf("podfit_cluster_new: %s", statusName(status))
	}
	return cluster{handle}, nil
}

func (c cluster) free() { C.podfit_cluster_free(c.handle) }

func (c cluster) put(json []byte) error { return c.check(C.podfit_put(c.handle, str(string(json)))) }

func (c cluster) delete(json []byte) error {
	return c.check(C.podfit_delete(c.handle, str(string(json))))
}

func (c cluster) unbind(key string) error { return c.check(C.podfit_unbind(c.handle, str(key))) }

// decide places a pod that has been put, or finds out what stands in its way.
func (c cluster) decide(waiting *object) (d decision, err error) {
	var pod *C.podfit_pod
	if err = c.check(C.podfit_compile_stored(c.handle, str(waiting.key()), &pod)); err != nil {
		return d, err
	}
	defer C.podfit_pod_free(pod)

	var node C.podfit_node
	if err = c.check(C.podfit_place(c.handle, pod, str(waiting.Metadata.Name), nil, &node)); err != nil {
		return d, err
	}
	if node != C.PODFIT_NO_NODE {
		if d.node, err = c.nodeName(node); err == nil {
			d.reservations, err = c.reservations(waiting.key())
		}
		return d, err
	}

	d.message, err = c.text(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_refusal(c.handle, pod, buffer, capacity, length)
	})
	if err != nil {
		return d, err
	}
	victims, err := c.text(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_preemption(c.handle, pod, &node, buffer, capacity, length)
	})
	if err == nil && node != C.PODFIT_NO_NODE {
		d.victims = strings.Fields(victims)
		d.nominated, err = c.nodeName(node)
	}
	return d, err
}

func (c cluster) nodeName(node C.podfit_node) (string, error) {
	return c.text(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_node_name(c.handle, node, buffer, capacity, length)
	})
}

func (c cluster) reservations(key string) (found []reservation, err error) {
	lines, err := c.text(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_reservations(c.handle, str(key), buffer, capacity, length)
	})
	for _, line := range strings.Fields(lines) {
		claim, volume, _ := strings.Cut(line, "=")
		found = append(found, reservation{claim, volume})
	}
	return found, err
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

func (c cluster) text(write writer) (string, error) {
	text, status := write.read()
	return text, c.check(status)
}

// check can ask for the text in a second call, on whatever thread, because the handle holds it.
func (c cluster) check(status C.podfit_status) error {
	if status == C.PODFIT_OK {
		return nil
	}
	text, _ := writer(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_error(c.handle, buffer, capacity, length)
	}).read()
	return fmt.Errorf("%s: %s", statusName(status), text)
}

func statusName(status C.podfit_status) string {
	return C.GoString(C.podfit_status_name(C.int32_t(status)))
}

func str(text string) C.podfit_str {
	return C.podfit_str{data: (*C.char)(unsafe.Pointer(unsafe.StringData(text))), len: C.size_t(len(text))}
}
