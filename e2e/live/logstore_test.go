package live_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// logStore is where a logging provider answers. Its namespace and its Service have the provider's name.
type logStore struct {
	provider string
	port     int
	// namespace, pod, container and app are its names for the labels that say where a line comes from.
	namespace, pod, container, app string
	// search returns the entries of the streams that a selector matches.
	search func(s logStore, selector string) ([]logEntry, error)
}

var (
	lokiStore = logStore{"loki", 3100, "namespace", "pod", "container", "app", searchLoki}

	victoriaLogsStore = logStore{
		"victoria-logs", 9428, "kubernetes.pod_namespace", "kubernetes.pod_name", "kubernetes.container_name",
		"kubernetes.pod_labels.app.kubernetes.io/name", searchVictoriaLogs,
	}
)

// logEntry is one line in a store. Its fields are its stream's labels, and whatever was parsed from it.
type logEntry struct {
	text   string
	fields labels
}

// origin is a container of a pod.
type origin struct{ namespace, pod, container string }

// queryURL is the fact query.url.
func (s logStore) queryURL() string { return fmt.Sprintf("http://%s.%[1]s.svc:%d", s.provider, s.port) }

func (s logStore) entries(from origin) ([]logEntry, error) {
	return s.search(s, fmt.Sprintf("{%s=%q,%s=%q,%s=%q}",
		s.namespace, from.namespace, s.pod, from.pod, s.container, from.container))
}

func (s logStore) fetch(path string, parameters url.Values) (string, error) {
	return env.Fetch(s.provider, fmt.Sprintf("services/%s:%d", s.provider, s.port), path+"?"+parameters.Encode())
}

func searchLoki(s logStore, selector string) (entries []logEntry, err error) {
	const pageSize = 5000 // The most that Loki gives.
	for start := time.Now().Add(-2 * time.Hour).UnixNano(); ; {
		body, err := s.fetch("/loki/api/v1/query_range", url.Values{
			"query": {selector}, "direction": {"forward"},
			"start": {strconv.FormatInt(start, 10)}, "limit": {strconv.Itoa(pageSize)},
		})
		if err != nil {
			return nil, err
		}
		var page struct {
			Data struct {
				Result []struct {
					Stream labels
					Values [][2]string
				}
			}
		}
		if err := json.Unmarshal([]byte(body), &page); err != nil {
			return nil, err
		}
		before := len(entries)
		for _, stream := range page.Data.Result {
			for _, value := range stream.Values {
				at, err := strconv.ParseInt(value[0], 10, 64)
				if err != nil {
					return nil, err
				}
				entries, start = append(entries, logEntry{value[1], stream.Stream}), max(start, at+1)
			}
		}
		if len(entries)-before < pageSize {
			return entries, nil
		}
	}
}

func searchVictoriaLogs(s logStore, selector string) (entries []logEntry, err error) {
	body, err := s.fetch("/select/logsql/query", url.Values{"query": {selector}})
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(body) {
		var fields labels
		if err := json.Unmarshal([]byte(line), &fields); err != nil {
			return nil, err
		}
		entries = append(entries, logEntry{fields["_msg"], fields})
	}
	return entries, nil
}
