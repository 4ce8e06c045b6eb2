<?php
/**
 * Plugin Name: rsscloud
 * Description: Names your cloud in this blog's feeds (rssCloud and WebSub), and tells it at once when they change.
 * Version: 1.0.0
 * Requires at least: 5.5
 * Requires PHP: 7.4
 * Update URI: false
 */

// "Update URI" stops WordPress from replacing this file with the unrelated "rsscloud" in its plugin directory.

namespace RSSCloudNotifier;

defined( 'ABSPATH' ) || exit;

// The cloud's public URL, such as https://cloud.example. A definition in wp-config.php wins.
// RSSCLOUD_PORT is the port in the <cloud> tag; 0 means the URL's port, or 80 if the URL is https.
if ( ! defined( 'RSSCLOUD_URL' ) ) {
	define( 'RSSCLOUD_URL', '' );
	defined( 'RSSCLOUD_PORT' ) || define( 'RSSCLOUD_PORT', 0 );
}

const PING_EVENT     = 'rsscloud_notifier_ping';
const CHANGED_OPTION = 'rsscloud_notifier_changed';
const RETRY_DELAYS   = array( 60, 300, 1800, 7200 );

add_action( 'init', __NAMESPACE__ . '\start' );
register_deactivation_hook(
	__FILE__,
	function () {
		wp_unschedule_hook( PING_EVENT );
		delete_option( CHANGED_OPTION );
	}
);

function start() {
	$reason = why_idle();
	if ( $reason ) {
		add_action(
			'pre_current_active_plugins',
			fn() => printf( '<div class="notice notice-warning"><p>%s</p></div>', esc_html( "rsscloud is idle: $reason" ) )
		);
		return;
	}
	advertise_cloud();
	watch_changes();
}

/** Says why the plugin must do nothing, or returns ''. */
function why_idle() {
	$url = wp_parse_url( cloud_url() );
	if ( empty( $url['host'] ) || ! in_array( strtolower( $url['scheme'] ?? '' ), array( 'http', 'https' ), true ) ) {
		return "add define( 'RSSCLOUD_URL', 'https://YOUR-CLOUD' ); to wp-config.php, above the line that loads wp-settings.php.";
	}
	// A private blog must not ping, since a ping can put it on the cloud's public lists. It gets no tags either, since
	// tags without pings would leave readers waiting. Privacy plugins set this option to negative values.
	if ( (int) get_option( 'blog_public' ) <= 0 ) {
		return 'this blog asks not to be indexed (Settings, Reading), so the cloud is told nothing.';
	}
	return '';
}

function cloud_url( $path = '' ) {
	return rtrim( trim( (string) RSSCLOUD_URL ), '/' ) . $path;
}

// Tags and headers.

function advertise_cloud() {
	foreach ( array( 'rss2_head', 'commentsrss2_head' ) as $hook ) {
		add_action( $hook, __NAMESPACE__ . '\print_cloud' );
		add_action( $hook, fn() => printf( "\t<source:cloud>%s</source:cloud>\n", esc_url( cloud_url( '/pleaseNotify' ) ) ) );
		add_action( $hook, fn() => print_link( 'atom:link', 'hub', cloud_url( '/websub' ) ) );
	}
	declare_namespace( 'rss2_ns', 'source', 'https://source.scripting.com/' );

	add_action( 'rss_head', __NAMESPACE__ . '\print_cloud' ); // This hook is for RSS 0.92, which has no namespaces.

	foreach ( array( 'atom_head', 'comments_atom_head' ) as $hook ) {
		add_action( $hook, fn() => print_link( 'link', 'hub', cloud_url( '/websub' ) ) );
	}

	add_action( 'rdf_header', fn() => print_link( 'atom:link', 'hub', cloud_url( '/websub' ) ) );
	add_action( 'rdf_header', fn() => print_link( 'atom:link', 'self', self_url() ) );
	declare_namespace( 'rdf_ns', 'atom', 'http://www.w3.org/2005/Atom' );

	add_filter( 'self_link', __NAMESPACE__ . '\with_home_port' );
	add_action( 'template_redirect', __NAMESPACE__ . '\send_link_headers', 20 ); // Priority 20 runs after canonical redirects.
}

function print_cloud() {
	$url  = wp_parse_url( cloud_url( '/pleaseNotify' ) );
	$port = defined( 'RSSCLOUD_PORT' ) ? (int) RSSCLOUD_PORT : 0;
	if ( ! $port ) {
		// River5 and FeedLand register over plain HTTP, whatever the port.
		$port = 'https' === strtolower( $url['scheme'] ) ? 80 : ( $url['port'] ?? 80 );
	}
	printf(
		"\t<cloud domain=\"%s\" port=\"%d\" path=\"%s\" registerProcedure=\"\" protocol=\"http-post\"/>\n",
		esc_attr( $url['host'] ),
		$port,
		esc_attr( $url['path'] )
	);
}

function print_link( $element, $rel, $url ) {
	printf( "\t<%s rel=\"%s\" href=\"%s\"/>\n", $element, esc_attr( $rel ), esc_url( $url ) );
}

/** Adds a namespace to a feed's root unless another plugin does: a repeated attribute would break the feed. */
function declare_namespace( $hook, $prefix, $uri ) {
	add_action( $hook, fn() => ob_start(), PHP_INT_MIN );
	add_action(
		$hook,
		function () use ( $prefix, $uri ) {
			if ( false === strpos( ob_get_flush(), "xmlns:$prefix=" ) ) {
				printf( " xmlns:%s=\"%s\"\n", $prefix, esc_url( $uri ) );
			}
		},
		PHP_INT_MAX
	);
}

function send_link_headers() {
	if ( is_feed() && ! headers_sent() ) {
		header( sprintf( 'Link: <%s>; rel="hub"', esc_url_raw( cloud_url( '/websub' ) ) ), false );
		header( sprintf( 'Link: <%s>; rel="self"', esc_url_raw( self_url() ) ), false );
	}
}

function self_url() {
	return apply_filters( 'self_link', get_self_link() );
}

/** WordPress 6.1 leaves the blog's port out of rel="self", the URL that WebSub readers subscribe to. */
function with_home_port( $url ) {
	$home = wp_parse_url( home_url() );
	if ( empty( $home['port'] ) ) {
		return $url;
	}
	return preg_replace( '#^https?://' . preg_quote( $home['host'], '#' ) . '(?=/)#', '${0}:' . $home['port'], $url );
}

// Pings. WordPress's own update services wait for WP-Cron, miss removals and comments, and never try again.

function watch_changes() {
	$on_post = function ( $post, ...$statuses ) {
		if ( $post && in_array( 'publish', array( $post->post_status, ...$statuses ), true ) && is_post_type_viewable( $post->post_type ) ) {
			note_change();
		}
	};
	add_action( 'transition_post_status', fn( $new, $old, $post ) => $on_post( $post, $old ), 10, 3 );
	add_action( 'deleted_post', fn( $id, $post ) => $on_post( $post ), 10, 2 );
	// WP-Cron finds a post's enclosures some time after it is published.
	add_action( 'added_post_meta', fn( $meta, $id, $key ) => 'enclosure' === $key && $on_post( get_post( $id ) ), 10, 3 );

	$on_comment = function ( $comment, ...$statuses ) use ( $on_post ) {
		if ( $comment && ( '1' === (string) $comment->comment_approved || in_array( 'approved', $statuses, true ) ) ) {
			$on_post( get_post( $comment->comment_post_ID ) );
		}
	};
	add_action( 'wp_insert_comment', fn( $id, $comment ) => $on_comment( $comment ), 10, 2 );
	add_action( 'edit_comment', fn( $id ) => $on_comment( get_comment( $id ) ) );
	add_action( 'transition_comment_status', fn( $new, $old, $comment ) => $on_comment( $comment, $old ), 10, 3 );

	add_action( PING_EVENT, __NAMESPACE__ . '\ping' );
	add_filter( 'option_ping_sites', __NAMESPACE__ . '\without_cloud' );
	add_filter( 'get_lastpostmodified', __NAMESPACE__ . '\feed_modified', 10, 2 );
}

/** Arranges one ping at the end of this request, however much it changes, and after page caches have been purged. */
function note_change() {
	add_action( 'shutdown', __NAMESPACE__ . '\announce_change', PHP_INT_MAX );
}

function announce_change() {
	update_option( CHANGED_OPTION, max( time(), (int) get_option( CHANGED_OPTION ) ) + 1 ); // This is later than any date served so far.
	if ( release_client() ) {
		ping();
	} else {
		wp_unschedule_hook( PING_EVENT ); // This ping stands in for any retry.
		wp_schedule_single_event( time(), PING_EVENT );
	}
}

/** Ends the response if PHP can, and reports whether nobody now waits for this request. */
function release_client() {
	foreach ( array( 'fastcgi_finish_request', 'litespeed_finish_request' ) as $finish ) {
		if ( function_exists( $finish ) ) {
			$finish();
			return true;
		}
	}
	return wp_doing_cron() || 'cli' === PHP_SAPI;
}

/** One weblog ping makes the cloud check all of the blog's feeds that have readers. */
function ping( $failures = 0 ) {
	require_once ABSPATH . WPINC . '/class-IXR.php';
	$call = new \IXR_Request(
		'weblogUpdates.extendedPing',
		array( wp_specialchars_decode( get_option( 'blogname' ), ENT_QUOTES ), home_url( '/' ), get_feed_link( 'rss2' ) )
	);
	// WordPress's weblog_ping() is not used, because it hides failures.
	$response = wp_remote_post(
		cloud_url( '/RPC2' ),
		array(
			'headers' => array( 'Content-Type' => 'text/xml; charset=' . get_option( 'blog_charset' ) ),
			'body'    => $call->getXml(),
		)
	);
	$reply = new \IXR_Message( wp_remote_retrieve_body( $response ) );
	if ( $reply->parse() && false === ( $reply->params[0]['flerror'] ?? true ) ) {
		return;
	}

	$cause = is_wp_error( $response )
		? $response->get_error_message()
		: ( $reply->params[0]['message'] ?? $reply->faultString ?? 'HTTP ' . wp_remote_retrieve_response_code( $response ) );
	error_log( 'rsscloud: the ping to ' . cloud_url( '/RPC2' ) . ' failed: ' . wp_json_encode( $cause, JSON_UNESCAPED_SLASHES ) );
	if ( isset( RETRY_DELAYS[ $failures ] ) ) {
		wp_schedule_single_event( time() + RETRY_DELAYS[ $failures ], PING_EVENT, array( $failures + 1 ) );
	}
}

/** Spares the cloud a second ping if it is among the update services too. The settings page still shows it. */
function without_cloud( $sites ) {
	if ( ! doing_action( 'do_all_pings' ) ) {
		return $sites;
	}
	$is_other = fn( $site ) => 0 !== strcasecmp( rtrim( trim( $site ), '/' ), cloud_url( '/RPC2' ) );
	return implode( "\n", array_filter( explode( "\n", $sites ), $is_other ) );
}

/**
 * WordPress dates its feeds by the newest published post, to the second. After a removal or a quick edit, it would
 * answer 304 to the very readers who were told of the change.
 */
function feed_modified( $modified, $timezone ) {
	if ( empty( $GLOBALS['wp']->query_vars['feed'] ) || 'gmt' !== strtolower( $timezone ) ) {
		return $modified;
	}
	$changed = (int) get_option( CHANGED_OPTION );
	return $changed ? max( (string) $modified, gmdate( 'Y-m-d H:i:s', $changed ) ) : $modified;
}
