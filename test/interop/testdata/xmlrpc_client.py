"""One call to a cloud with Python's XML-RPC client. See converse_test.go."""
import sys
import xmlrpc.client

url, command, *args = sys.argv[1:]
cloud = xmlrpc.client.ServerProxy(url).rssCloud
try:
    if command == "register":
        procedure, port, path, protocol, *feeds = args
        result = cloud.pleaseNotify(procedure, int(port), path, protocol, feeds)
    else:
        result = cloud.ping(args[0])
    print("true" if result is True else repr(result))
except xmlrpc.client.Fault as fault:
    print(f"fault {fault.faultCode}: {fault.faultString}")
