package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"time"
)

// resource is a kind of object that bears on placement.
type resource struct{ apiVersion, kind, plural string }

var resources = []resource{
	{"v1", "Node", "nodes"},
	{"v1", "Pod", "pods"},
	{"v1", "Namespace", "namespaces"},
	{"v1", "Service", "services"},
	{"v1", "ReplicationController", "replicationcontrollers"},
	{"v1", "PersistentVolume", "persistentvolumes"},
	{"v1", "PersistentVolumeClaim", "persistentvolumeclaims"},
	{"apps/v1", "ReplicaSet", "replicasets"},
	{"apps/v1", "StatefulSet", "statefulsets"},
	{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"},
	{"storage.k8s.io/v1", "StorageClass", "storageclasses"},
	{"storage.k8s.io/v1", "CSINode", "csinodes"},
	{"storage.k8s.io/v1", "CSIDriver", "csidrivers"},
	{"storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities"},
	{"storage.k8s.io/v1", "VolumeAttachment", "volumeattachments"},
}

// object is the little that this program reads itself. podfit reads the rest.
type object struct {
	Metadata struct {
		Namespace, Name, UID, ResourceVersion, CreationTimestamp, DeletionTimestamp string
	}
	Spec struct {
		NodeName, SchedulerName string
		Priority                int32
		SchedulingGates         []struct{}
	}
}

func (o *object) key() string { return o.Metadata.Namespace + "/" + o.Metadata.Name }

// event is a line of a watch, with its Type and Object, or else a whole list.
type event struct {
	Type     string
	Object   *object
	Items    []*object
	Metadata struct{ ResourceVersion string }
	kind     string
	json     json.RawMessage
}

// follow lists the resource and watches it from there, and lists it again whenever the watch breaks off.
func (r resource) follow(api *client, events chan<- event) {
	for version := ""; ; {
		if err := r.request(api, &version, events); err != nil {
			log.Printf("%s: %v", r.plural, err)
			version = ""
			time.Sleep(time.Second)
		}
	}
}

// request watches from a version, or lists if there is none, and moves the version on.
func (r resource) request(api *client, version *string, events chan<- event) error {
	path := "/apis/" + r.apiVersion
	if r.apiVersion == "v1" {
		path = "/api/v1"
	}
	path += "/" + r.plural + "?timeoutSeconds=300"
	if *version != "" {
		path += "&watch=true&allowWatchBookmarks=true&resourceVersion=" + url.QueryEscape(*version)
	}
	// Give up a little after the server would, in case the connection has died unnoticed.
	ctx, cancel := context.WithTimeout(context.Background(), 330*time.Second)
	defer cancel()
	body, err := api.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for stream := json.NewDecoder(body); stream.More(); {
		e := event{kind: r.kind}
		if err := errors.Join(stream.Decode(&e.json), json.Unmarshal(e.json, &e)); err != nil {
			return err
		} else if e.Type == "ERROR" {
			return fmt.Errorf("the watch ended: %s", e.json)
		}
		if *version = e.Metadata.ResourceVersion; e.Object != nil {
			*version = e.Object.Metadata.ResourceVersion
		}
		if e.Type != "BOOKMARK" {
			events <- e
		}
	}
	return nil
}
