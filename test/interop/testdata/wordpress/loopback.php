<?php
// A must-use plugin that fits WordPress to a test on loopback.

add_filter( 'pre_wp_mail', '__return_true' );

// WordPress pings update services on ports 80, 443 and 8080 only, and the tests take whichever port is free.
add_filter(
	'http_allowed_safe_ports',
	fn( $ports, $host, $url ) => '127.0.0.1' === $host ? array( wp_parse_url( $url, PHP_URL_PORT ) ) : $ports,
	10,
	3
);

// Checks for updates and site health would only be blocked, and fill the log.
add_filter(
	'schedule_event',
	fn( $event ) => $event && ( $event->schedule || 'wp_https_detection' === $event->hook ) ? false : $event
);

// Records each XML-RPC call that the blog makes, with its answer.
add_action(
	'http_api_debug',
	function ( $response, $context, $class, $request, $url ) {
		if ( is_string( $request['body'] ) && preg_match( '#<methodName>(.*?)<#', $request['body'], $method ) ) {
			error_log( "called $method[1] at $url: " . strtr( wp_remote_retrieve_body( $response ), "\n", ' ' ) );
		}
	},
	10,
	5
);
