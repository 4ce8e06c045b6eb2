// Package rpc holds what the XML-RPC and SOAP formats have in common.
package rpc

// A Fault is the reply to an XML-RPC or SOAP call that failed.
type Fault struct{ Code, Message string }

func (f *Fault) Error() string { return "fault " + f.Code + ": " + f.Message }
