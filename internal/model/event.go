package model

import (
	"time"

	"capstan.dev/capstan/apis/v1alpha1"
)

// Event is a change worth telling people about.
type Event struct {
	Reason  v1alpha1.Reason
	Warning bool
	Message string
	// Outcome and Took are set when a deploy has ended.
	Outcome v1alpha1.Outcome
	Took    time.Duration
	// Routine says that it tells only that a new Addon has become Ready, so that it can be left out of a flood.
	Routine bool
}
