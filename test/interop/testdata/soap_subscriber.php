<?php
// A subscriber on PHP's SoapServer. See converse_test.go.
// It goes without the WSDL, from which PHP can't dispatch a document-style call that is in no namespace.

function notify( $url ) {
	file_put_contents( 'php://stdout', "told $url\n" );
	return true;
}

$server = new SoapServer( null, array( 'uri' => 'urn:subscriber' ) );
$server->addFunction( 'notify' );
$server->handle();
