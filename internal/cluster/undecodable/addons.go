package undecodable

import (
	"bytes"
	"encoding/json"
	"io"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	kjson "sigs.k8s.io/json"

	"capstan.dev/capstan/apis/v1alpha1"
)

// ReadAddons returns what a tolerant client would make of the JSON of a list. That client goes over each object many
// times, once all have arrived. This decodes each once, as it arrives.
func ReadAddons(list io.Reader) (addons []*v1alpha1.Addon, err error) {
	r := &listReader{}
	r.decoder = kjson.NewDecoderCaseSensitivePreserveInts(io.TeeReader(list, &r.read))
	err = r.each(func() error {
		name, err := r.decoder.Token()
		if err != nil {
			return err
		}
		if name != "items" {
			return r.decoder.Decode(&json.RawMessage{})
		}
		return r.each(func() error {
			addon, err := r.addon()
			addons = append(addons, addon)
			return err
		})
	})
	return addons, err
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
