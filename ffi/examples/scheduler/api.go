package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"podfit"
)

// fields is a JSON object on its way out.
type fields = map[string]any

// client talks to the API server.
type client struct {
	http      http.Client
	server    string
	tokenFile string
}

// refusal is an answer of the API server that is not a success.
type refusal struct {
	Code    int
	Message string
}

func (r *refusal) Error() string { return fmt.Sprintf("%d: %s", r.Code, r.Message) }

func newClient(server, caFile, tokenFile string) (*client, error) {
	transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{}}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", caFile)
		}
	}
	return &client{http.Client{Transport: transport}, strings.TrimSuffix(server, "/"), tokenFile}, nil
}

// open makes a request and returns the body of a successful answer.
func (c *client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	if c.tokenFile != "" {
		// Read each time, because a service account's token is rotated.
		token, err := os.ReadFile(c.tokenFile)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= 300 {
		defer response.Body.Close()
		refused := &refusal{response.StatusCode, response.Status}
		_ = json.NewDecoder(response.Body).Decode(refused) // A body that is no Status leaves the line above.
		return nil, refused
	}
	return response.Body, nil
}

func (c *client) send(method, path string, body fields) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	answer, err := c.open(ctx, method, path, text)
	if err != nil {
		return err
	}
	return answer.Close()
}

// bind settles a pod's claims and then the pod, as kube-scheduler does.
func (c *client) bind(pod *object, node string, reservations []podfit.Reservation) error {
	namespace := pod.Metadata.Namespace
	for _, reserved := range reservations {
		path := "/api/v1/namespaces/" + namespace + "/persistentvolumeclaims/" + reserved.Claim
		patch := fields{"metadata": fields{"annotations": fields{"volume.kubernetes.io/selected-node": node}}}
		if reserved.Volume != "" {
			path = "/api/v1/persistentvolumes/" + reserved.Volume
			patch = fields{"spec": fields{"claimRef": fields{"namespace": namespace, "name": reserved.Claim}}}
		}
		if err := c.send(http.MethodPatch, path, patch); err != nil {
			return err
		}
	}
	return c.send(http.MethodPost, podPath(pod.key())+"/binding", fields{
		"apiVersion": "v1",
		"kind":       "Binding",
		"metadata":   fields{"name": pod.Metadata.Name, "uid": pod.Metadata.UID},
		"target":     fields{"kind": "Node", "name": node},
	})
}

// markUnschedulable says why a pod waits, and which node is being cleared for it, if any.
func (c *client) markUnschedulable(pod *object, message, nominated string) error {
	condition := fields{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
	return c.send(http.MethodPatch, podPath(pod.key())+"/status", fields{
		"metadata": fields{"uid": pod.Metadata.UID},
		"status":   fields{"conditions": []fields{condition}, "nominatedNodeName": nominated},
	})
}

// preempt deletes a victim, and no later pod of its name.
func (c *client) preempt(victim *object) error {
	return c.send(http.MethodDelete, podPath(victim.key()), fields{"preconditions": fields{"uid": victim.Metadata.UID}})
}

func podPath(key string) string {
	namespace, name, _ := strings.Cut(key, "/")
	return "/api/v1/namespaces/" + namespace + "/pods/" + name
}
