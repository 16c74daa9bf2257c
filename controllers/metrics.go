package controllers

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var taskDuration = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
	Name: "capstan_worker_task_duration_seconds", Help: "Time that workers took over renders and other tasks.",
	Buckets: []float64{0.01, 0.1, 1, 10},
}, []string{"task"})

// ObserveTask counts a worker's task in the operator's metrics. It suits worker.Options.Observe.
func ObserveTask(task string, took time.Duration) {
	taskDuration.WithLabelValues(task).Observe(took.Seconds())
}
