<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom" xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd" xmlns:source="https://source.scripting.com/">
  <channel>
    <itunes:title>Another title</itunes:title>
    <image><title>A logo</title><link>https://ann.example/logo</link></image>
    <title>Ann &amp; café</title>
    <atom:link href="https://ann.example/feed?a&amp;b" rel="self"/>
    <atom:link href="https://hub.example/websub" rel="hub"/>
    <link>https://ann.example/</link>
    <cloud domain="hub.example" port="5337" path="/pleaseNotify" registerProcedure="" protocol="http-post"/>
    <source:cloud>https://hub.example/pleaseNotify</source:cloud>
    <item><title>Second</title><guid>café-2</guid></item>
    <item><title>First</title><link>https://ann.example/1</link></item>
  </channel>
</rss>
