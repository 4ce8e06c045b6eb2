// A server that speaks only HTTP/2 over TLS, with cert.pem and key.pem from the current folder.
// It serves that folder's rss.xml at /rss.xml, and is a WebSub subscriber at /callback.
// Usage: node http2_server.js
const fs = require("fs");
const http2 = require("http2");

const server = http2.createSecureServer({ cert: fs.readFileSync("cert.pem"), key: fs.readFileSync("key.pem") });

server.on("request", async (request, response) => {
	const url = new URL(request.url, "https://127.0.0.1");
	if (url.pathname === "/rss.xml") {
		response.setHeader("Content-Type", "application/rss+xml");
		response.end(fs.readFileSync("rss.xml"));
	} else if (url.pathname !== "/callback") {
		response.statusCode = 404;
		response.end();
	} else if (request.method === "GET") {
		console.log("verified " + url.searchParams.get("hub.topic"));
		response.end(url.searchParams.get("hub.challenge"));
	} else {
		const body = Buffer.concat(await request.toArray()).toString();
		console.log("delivered " + JSON.stringify({ signature: request.headers["x-hub-signature"], body }));
		response.end();
	}
});
server.on("tlsClientError", (error) => console.log("handshake failed: " + error.code));
server.on("secureConnection", (socket) => console.log("ALPN chose " + socket.alpnProtocol));

server.listen(0, "127.0.0.1", () => console.log("listening at https://127.0.0.1:" + server.address().port));
