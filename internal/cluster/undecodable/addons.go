package undecodable

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kjson "sigs.k8s.io/json"

	"capstan.dev/capstan/apis/v1alpha1"
)

// Lister is a kube.Client. Validation imports this package, and must not come to import that one.
type Lister interface {
	OpenList(context.Context, schema.GroupVersionKind, string, metav1.ListOptions) (io.ReadCloser, error)
}

// ListAddons returns what a tolerant client would list of the Addons in a namespace, or in all of them. That client
// goes over each object many times, once all have arrived. This decodes each once, as it arrives.
func ListAddons(
	ctx context.Context, cluster Lister, namespace string, options metav1.ListOptions,
) (*v1alpha1.AddonList, error) {
	answer, err := cluster.OpenList(ctx, v1alpha1.GroupVersion.WithKind("Addon"), namespace, options)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	list, err := ReadAddons(answer)
	if err != nil {
		return nil, fmt.Errorf("read the list of Addons: %w", err)
	}
	return list, nil
}

// ReadAddons decodes the JSON of a list for ListAddons.
func ReadAddons(answer io.Reader) (*v1alpha1.AddonList, error) {
	r, list := &listReader{}, &v1alpha1.AddonList{}
	r.decoder = kjson.NewDecoderCaseSensitivePreserveInts(io.TeeReader(answer, &r.read))
	return list, r.each(func() error {
		switch name, err := r.decoder.Token(); {
		case err != nil:
			return err
		case name == "metadata":
			return r.decoder.Decode(&list.ListMeta)
		case name != "items":
			return r.decoder.Decode(&json.RawMessage{})
		}
		return r.each(func() error {
			addon, err := r.addon()
			if err == nil {
				list.Items = append(list.Items, *addon)
			}
			return err
		})
	})
}

type listReader struct {
	decoder kjson.Decoder
	// read has all that the decoder has taken.
	read bytes.Buffer
}

// each reads an object or an array to its end, so that one which is cut short is an error.
func (r *listReader) each(readPart func() error) error {
	if opening, err := r.decoder.Token(); err != nil || opening == nil {
		return err
	}
	for r.decoder.More() {
		if err := readPart(); err != nil {
			return err
		}
	}
	_, err := r.decoder.Token()
	return err
}

func (r *listReader) addon() (*v1alpha1.Addon, error) {
	addon, start := &v1alpha1.Addon{}, r.decoder.InputOffset()
	err := r.decoder.Decode(addon)
	raw := bytes.TrimLeft(r.read.Bytes()[start:r.decoder.InputOffset()], ", \n")
	if unread := len(raw) == 0; unread || err == nil && !nestedTooDeeply(raw) && !bytes.Contains(raw, []byte(mark)) {
		return addon, err
	}
	standIn, err := decodable(raw)
	if err != nil {
		return nil, err
	}
	addon = &v1alpha1.Addon{}
	return addon, utiljson.Unmarshal(standIn, addon)
}
