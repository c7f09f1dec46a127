-- A Grype database with three invented advisories for Alpine 3.20, and as much of schema 6 as they
-- need. `grype db import` adds the rest.
CREATE TABLE db_metadata (build_timestamp datetime NOT NULL, model integer NOT NULL, revision integer NOT NULL, addition integer NOT NULL);
CREATE TABLE blobs (id integer PRIMARY KEY, value text NOT NULL);
CREATE TABLE providers (id text PRIMARY KEY);
CREATE TABLE operating_systems (id integer PRIMARY KEY, name text, release_id text, major_version text, minor_version text, label_version text, codename text, channel text, eol_date datetime);
CREATE TABLE packages (id integer PRIMARY KEY, ecosystem text, name text);
CREATE TABLE vulnerability_handles (id integer PRIMARY KEY, name text NOT NULL, status text NOT NULL, provider_id text NOT NULL, blob_id integer);
CREATE TABLE affected_package_handles (id integer PRIMARY KEY, vulnerability_id integer NOT NULL, operating_system_id integer, package_id integer, blob_id integer);

INSERT INTO db_metadata VALUES (strftime('%Y-%m-%d %H:%M:%S+00:00', 'now'), 6, 1, 4);
INSERT INTO providers VALUES ('alpine');
INSERT INTO operating_systems VALUES (1, 'alpine', 'alpine', '3', '20', '', '', '', '2020-01-01 00:00:00+00:00');
INSERT INTO packages VALUES (1, 'apk', 'leaky'), (2, 'apk', 'creaky'), (3, 'apk', 'rusty');
INSERT INTO blobs VALUES
  (1, '{"id":"CVE-2099-0001","severities":[{"scheme":"CHMLN","value":"critical","rank":1}]}'),
  (2, '{"id":"CVE-2099-0002","severities":[{"scheme":"CHMLN","value":"low","rank":1}]}'),
  (3, '{"id":"CVE-2099-0003","severities":[{"scheme":"CHMLN","value":"high","rank":1}]}'),
  (4, '{"ranges":[{"version":{"type":"apk","constraint":"< 2.0-r0"},"fix":{"version":"2.0-r0","state":"fixed"}}]}'),
  (5, '{"ranges":[{"version":{"type":"apk","constraint":"< 9.0-r0"},"fix":{"state":"wont-fix"}}]}');
INSERT INTO vulnerability_handles VALUES
  (1, 'CVE-2099-0001', 'active', 'alpine', 1),
  (2, 'CVE-2099-0002', 'active', 'alpine', 2),
  (3, 'CVE-2099-0003', 'active', 'alpine', 3);
INSERT INTO affected_package_handles VALUES (1, 1, 1, 1, 4), (2, 2, 1, 2, 4), (3, 3, 1, 3, 5);
