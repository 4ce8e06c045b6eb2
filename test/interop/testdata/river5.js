// Runs River5's reader in the current folder, subscribed to one feed, and prints what it does.
// Usage: node river5.js PORT FEED
const fs = require("fs");
const http = require("http");
const feedRead = require("davefeedread");
const reader = require("davereader");

const [port, feed] = process.argv.slice(2);
fs.mkdirSync("lists");
fs.writeFileSync("lists/blogs.txt", feed + "\n");

// River5 would listen on every interface.
const listen = http.Server.prototype.listen;
http.Server.prototype.listen = function (port) {
	return listen.call(this, port, "127.0.0.1");
};

// River5 itself does not say when a read has ended.
const parseUrl = feedRead.parseUrl;
feedRead.parseUrl = (url, timeout, done) =>
	parseUrl(url, timeout, (err, ...rest) => {
		done(err, ...rest);
		console.log(err ? "read failed: " + err.message : "read done");
	});

// Its home page, dashboard, viewer and icon come from outside hosts by default.
const nowhere = `http://127.0.0.1:${port}/none`;
reader.init({
	httpPort: Number(port),
	flWebSocketEnabled: false,
	ctMinutesBetwBuilds: 24 * 60, // one poll, at the start
	urlServerHomePageSource: nowhere,
	urlDashboardSource: nowhere,
	urlFeedViewerApp: nowhere,
	urlFavicon: nowhere,
	newItemCallback: (url, item) => console.log("new item: " + item.title),
});
