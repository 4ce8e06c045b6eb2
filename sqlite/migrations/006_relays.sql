-- +goose Up
-- Finds the feeds of one weblog that changed since its last relay. Only weblog pings write to it.
CREATE INDEX listings_by_weblog ON listings (page, changed_at) WHERE changed_at > 0;
