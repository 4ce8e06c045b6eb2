<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <title>Ann &#38; café</title>
  <link rel="self" href="https://ann.example/feed?a&amp;b"/>
  <link rel="hub" href="https://hub.example/websub"/>
  <link rel="alternate" type="application/rss+xml" href="https://ann.example/rss.xml"/>
  <link href="https://ann.example/"/>
  <entry><title>Second</title><id>café-2</id></entry>
  <entry><title>First</title><link href="https://ann.example/1"/></entry>
</feed>
