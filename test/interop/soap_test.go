//go:build interop

package interop

import "testing"

func TestSOAPClientsFromTheWSDL(t *testing.T) {
	t.Parallel()
	for name, client := range map[string]struct{ program, script string }{
		"PHP":  {"php", "soap_client.php"},
		"zeep": {python, "soap_client.py"},
	} {
		t.Run(name, func(t *testing.T) {
			wsdl := startCloud(t).url + "/soap?wsdl"
			subscriber := start(t, t.TempDir(), "php", "-q", "-S", "127.0.0.1:0", script(t, "soap_subscriber.php"))
			converse(t, subscriber, "soap", "fault Client: ", client.program, script(t, client.script), wsdl)
		})
	}
}
