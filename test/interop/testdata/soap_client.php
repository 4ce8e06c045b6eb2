<?php
// One call to a cloud with PHP's SoapClient, which knows only the WSDL. See converse_test.go.

[ , $wsdl, $command ] = $argv;
$args  = array_slice( $argv, 3 );
$cloud = new SoapClient( $wsdl, array( 'cache_wsdl' => WSDL_CACHE_NONE ) );
try {
	if ( 'register' === $command ) {
		$reply = $cloud->pleaseNotify(
			array(
				'notifyProcedure' => $args[0],
				'port'            => (int) $args[1],
				'path'            => $args[2],
				'protocol'        => $args[3],
				'urlList'         => array_slice( $args, 4 ),
			)
		);
	} else {
		$reply = $cloud->ping( array( 'url' => $args[0] ) );
	}
	echo json_encode( $reply->Result );
} catch ( SoapFault $fault ) {
	echo 'fault ', preg_replace( '/.*:/', '', $fault->faultcode ), ': ', $fault->faultstring;
}
