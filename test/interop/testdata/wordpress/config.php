<?php
// The rest of a test blog's wp-config.php. ABSPATH is the folder www, beside the database's socket.

define( 'WP_SITEURL', WP_HOME );
define( 'DB_SOCKET', dirname( ABSPATH ) . '/db.sock' );
define( 'DB_HOST', 'localhost:' . DB_SOCKET );
define( 'DB_NAME', 'blog' );
define( 'DB_USER', 'blog' );
define( 'DB_PASSWORD', '' );
define( 'DB_CHARSET', 'utf8mb4' );
define( 'DB_COLLATE', '' );
$table_prefix = 'wp_';

define( 'WP_HTTP_BLOCK_EXTERNAL', true ); // Leaves only the blog's own host, 127.0.0.1.
define( 'AUTOMATIC_UPDATER_DISABLED', true );
define( 'DISABLE_WP_CRON', true );

define( 'WP_DEBUG', true );
define( 'WP_DEBUG_DISPLAY', false );
define( 'WP_DEBUG_LOG', dirname( ABSPATH ) . '/error.log' );

if ( defined( 'WP_INSTALLING' ) ) {
	( new mysqli( 'localhost', DB_USER, '', '', 0, DB_SOCKET ) )->query( 'CREATE DATABASE ' . DB_NAME );
}

require_once ABSPATH . 'wp-settings.php';
