"""Logs in with slixmpp, sends the named requests to the cloud, and then prints each notification."""

import sys

import slixmpp
from slixmpp.exceptions import IqError

port, service, node, *requests = sys.argv[1:]
ATOM = "{http://www.w3.org/2005/Atom}"

client = slixmpp.ClientXMPP("ann@chat.test/desk", "password")
for plugin in "xep_0030", "xep_0060":
    client.register_plugin(plugin)
pubsub = client["xep_0060"]


def entry(item):
    return item["payload"].findtext(ATOM + "title")


async def info():
    return sorted((await client["xep_0030"].get_info(service))["disco_info"]["identities"])[0][:2]


async def subscribe():
    return (await pubsub.subscribe(service, node))["pubsub"]["subscription"]["subscription"]


async def other():
    return await pubsub.subscribe(service, node, subscribee="bob@chat.test")


async def unsubscribe():
    return (await pubsub.unsubscribe(service, node))["type"]


async def subscriptions():
    return [s["node"] == node for s in (await pubsub.get_subscriptions(service))["pubsub"]["subscriptions"]]


async def items():
    return [entry(item) for item in (await pubsub.get_items(service, node, max_items=2))["pubsub"]["items"]]


async def start(_):
    client.send_presence()
    for name in requests:
        try:
            answer = await globals()[name]()
        except IqError as e:
            answer = e.iq["error"]["condition"], e.iq["error"]["pubsub"]["condition"]
        print(f"{name}: {answer}", flush=True)
    print("ready", flush=True)


def notified(message):
    event = message["pubsub_event"]["items"]
    print(f"told: {event['node'] == node} {entry(event['item'])}", flush=True)


client.add_event_handler("session_start", start)
client.add_event_handler("pubsub_publish", notified)
client.connect(("127.0.0.1", int(port)), force_starttls=False, disable_starttls=True)
client.loop.run_until_complete(client.disconnected)
