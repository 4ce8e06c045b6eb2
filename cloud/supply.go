package cloud

import (
	"errors"
)

// ErrOvertaken is why a Store refuses a Check: the feed no longer has the version that the check read.
var ErrOvertaken = errors.New("the feed changed or went during its check")

// supplyTries bounds how often other nodes may overtake one supplied check.
const supplyTries = 20

// A supply is content that a check is given in place of a fetch. Its functions run again if another node overtakes it.
type supply struct {
	kind RecordKind
	// content returns the Bytes and ContentType to compare with the feed as it now is.
	content func(Feed) (Body, error)
	// amend, if set, completes a check that has been judged, before it is committed.
	amend func(*Check)
}

// checkSupplied runs a check of supplied content in the feed's turn, and returns once it has committed. A feed with no
// baseline counts as changed. Supplies are neither merged nor stored for later, so an error means that nothing was kept.
func (c *Cloud) checkSupplied(url string, s supply) (Outcome, error) {
	for range supplyTries {
		r := c.check(url, request{supply: &s, recheck: true})
		if <-r.done; !errors.Is(r.err, ErrOvertaken) {
			return r.outcome, r.err
		}
	}
	return "", Errorf(Busy, "the feed is being changed by too many calls at once; try again")
}
