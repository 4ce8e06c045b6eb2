<?xml version="1.0" encoding="UTF-8"?>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/" xmlns:atom10="http://www.w3.org/2005/Atom">
  <channel rdf:about="https://ann.example/">
    <title><![CDATA[Ann & café]]></title>
    <link>https://ann.example/</link>
    <atom10:link rel="self" href="https://ann.example/feed?a&amp;b"/>
    <items><rdf:Seq><rdf:li resource="café-2"/><rdf:li resource="https://ann.example/1"/></rdf:Seq></items>
  </channel>
  <item rdf:about="café-2"><title>Second</title><link>café-2</link></item>
  <item rdf:about="https://ann.example/1"><title>First</title><link>https://ann.example/1</link></item>
</rdf:RDF>
