package kube

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pods returns the first page of the pods that a selector matches, in the order of their names.
func (c *Client) Pods(ctx context.Context, namespace string, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
	matching, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, err
	}
	list := &corev1.PodList{}
	err = c.identify(c.Core.RESTClient().Get().Namespace(namespace).Resource("pods")).
		Param("labelSelector", matching.String()).Param("limit", strconv.Itoa(pageSize)).Do(ctx).Into(list)
	return list.Items, err
}
