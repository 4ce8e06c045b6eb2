"""A subscriber on Python's XML-RPC server. See converse_test.go."""
from xmlrpc.server import SimpleXMLRPCServer


def notify(url):
    print("told", url)
    return True


with SimpleXMLRPCServer(("127.0.0.1", 0), logRequests=False) as server:
    server.register_function(notify)
    print("listening on %s:%d" % server.server_address)
    server.serve_forever()
