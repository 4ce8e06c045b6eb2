module rsscloud

go 1.26
