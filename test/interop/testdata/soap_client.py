"""One call to a cloud with zeep, which knows only the WSDL. See converse_test.go."""
import json
import sys

import zeep

wsdl, command, *args = sys.argv[1:]
cloud = zeep.Client(wsdl).service
try:
    if command == "register":
        procedure, port, path, protocol, *feeds = args
        reply = cloud.pleaseNotify(
            notifyProcedure=procedure, port=int(port), path=path, protocol=protocol, urlList=feeds
        )
    else:
        reply = cloud.ping(url=args[0])
    print(json.dumps(reply.Result))
except zeep.exceptions.Fault as fault:
    print(f"fault {fault.code.rpartition(':')[2]}: {fault.message}")
