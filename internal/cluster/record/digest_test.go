package record

import (
	"testing"

	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/released"
)

func TestStoredDigestsAreAsReleased(t *testing.T) {
	key := model.Key{Namespace: "shop", Name: "web"}
	released.Pin(t, "a record's name", Name(key), "capstan.addon.shop.web")
	released.Pin(t, "the label of its parts", ownerLabel(key), "7508f5dd32507243c4c25312")
	released.Pin(t, "the end of a part's name", partSuffix([]byte("chunk")), ".6c87f68371b28954707e")
	released.Pin(t, "what a sequence is sealed as", string(sealedAs(&model.Record{Namespace: "shop", Name: "web"}, 3)),
		"shop/web/3")
}
