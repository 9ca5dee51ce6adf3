package fault

import "fmt"

// An OptionError names a field whose value is invalid, so that whoever filled it from text can say
// which text.
type OptionError struct {
	// Of is the name of a struct's type, and Field the path from there: "Admission.WaitBudget".
	Of, Field string
	Want      string
}

func (e *OptionError) Error() string {
	return fmt.Sprintf("%v: %s.%s must be %s", ErrInvalid, e.Of, e.Field, e.Want)
}

func (e *OptionError) Unwrap() error { return ErrInvalid }
