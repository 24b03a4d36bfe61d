-- Settling one item of a large batch rewrites the list of the others, and the default compression is most of that.
DO $$
BEGIN
    ALTER TABLE queues.lease ALTER item_ids SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;

DROP FUNCTION IF EXISTS queues.admit(integer, bigint, integer, boolean, boolean);
