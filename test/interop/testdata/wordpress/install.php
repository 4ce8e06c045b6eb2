<?php
// Installs a public blog in ./www, with its plugins active.

[ , $name, $user, $password, $ping_list ] = $argv;

define( 'WP_INSTALLING', true );
require 'www/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

add_filter( 'pre_http_request', fn() => new WP_Error( 'installing', 'The blog is not being served yet.' ) );
wp_install( $name, $user, 'ann@blog.example', true, '', $password );

update_option( 'ping_sites', $ping_list ); // In place of Ping-O-Matic.
update_option( 'comments_notify', 0 );
$wp_rewrite->set_permalink_structure( '/%postname%/' );
delete_option( 'rewrite_rules' );

foreach ( array_keys( get_plugins() ) as $file ) {
	$result = activate_plugin( $file );
	if ( is_wp_error( $result ) ) {
		throw new Exception( $result->get_error_message() );
	}
}
