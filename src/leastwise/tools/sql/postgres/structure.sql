-- What stands behind the needed tables and functions, and could reach further with no new grant.
WITH RECURSIVE roles (oid) AS (
    SELECT oid FROM pg_roles WHERE rolname = %(role)s
    UNION
    SELECT roleid FROM pg_auth_members JOIN roles ON member = roles.oid
),
reads (view, base) AS (
    SELECT DISTINCT ev_class, refobjid
    FROM pg_rewrite JOIN pg_depend ON (classid, objid) = (pg_rewrite.tableoid, pg_rewrite.oid)
    WHERE refclassid = 'pg_class'::regclass AND refobjid <> ev_class AND ev_class >= 16384
),
cascades (oid, parent, child, cause, effect) AS (
    SELECT oid, confrelid, conrelid, 'delete', CASE confdeltype WHEN 'c' THEN 'delete' ELSE 'update' END
    FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd') AND conparentid = 0
    UNION ALL
    SELECT oid, confrelid, conrelid, 'update', 'update'
    FROM pg_constraint WHERE confupdtype IN ('c', 'n', 'd') AND conparentid = 0
),
reached (oid, kind) AS (
    SELECT pg_class.oid, kind
    FROM unnest(%(names)s::text[], %(kinds)s::text[]) needed (name, kind) JOIN pg_class ON oid::regclass::text = name
    UNION
    SELECT target, coalesce(effect, kind)
    FROM reached JOIN (
        SELECT view, base, NULL::text, NULL::text FROM reads
        UNION ALL SELECT inhparent, inhrelid, NULL, NULL FROM pg_inherits
        UNION ALL SELECT parent, child, cause, effect FROM cascades
    ) steps (source, target, cause, effect) ON source = reached.oid AND (cause IS NULL OR cause = kind)
),
relations AS (SELECT * FROM pg_class WHERE oid IN (SELECT oid FROM reached)),
changed AS (SELECT oid FROM reached WHERE kind <> 'select'),
triggers AS (SELECT * FROM pg_trigger WHERE tgrelid IN (TABLE changed) AND NOT tgisinternal AND tgparentid = 0),
rules AS (SELECT * FROM pg_rewrite WHERE ev_class IN (TABLE changed) AND rulename <> '_RETURN'),
policies AS (
    SELECT * FROM pg_policy WHERE polrelid IN (SELECT oid FROM relations WHERE relrowsecurity) AND polroles && ARRAY(
        SELECT 0::oid UNION TABLE roles UNION SELECT relowner FROM relations WHERE relkind = 'v'
    )
),
code (class, oid) AS (
    SELECT tableoid, oid FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM reached)
    UNION SELECT 'pg_policy'::regclass, oid FROM policies
    UNION SELECT 'pg_trigger'::regclass, oid FROM triggers
    UNION SELECT tableoid, oid FROM pg_proc WHERE oid >= 16384 AND oid::regprocedure::text = ANY (%(names)s)
    UNION
    SELECT refclassid, refobjid FROM code JOIN pg_depend ON (classid, objid) = (class, code.oid)
    WHERE refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
),
-- An extension's own functions change with each of its upgrades.
functions AS (
    SELECT * FROM pg_proc WHERE oid >= 16384 AND prokind <> 'a' AND (tableoid, oid) IN (TABLE code) AND (
        prosecdef OR NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (pg_proc.tableoid, oid, 'e'))
    )
)
SELECT 'the view ' || oid::regclass, concat(pg_get_viewdef(oid), reloptions) FROM relations WHERE relkind IN ('v', 'm')
UNION
-- A new partition is routine, and holds the same table's rows.
SELECT format('the child %%s of %%s', inhrelid::regclass, inhparent::regclass), 'inherits'
FROM pg_inherits JOIN relations ON inhparent = oid WHERE relkind <> 'p'
UNION
SELECT 'the foreign table ' || ftrelid::regclass, concat(ftoptions)
FROM pg_foreign_table WHERE ftrelid IN (SELECT oid FROM reached)
UNION
SELECT format('the trigger %%I on %%s', tgname, tgrelid::regclass), pg_get_triggerdef(oid) FROM triggers
UNION
SELECT format('the rule %%I on %%s', rulename, ev_class::regclass), pg_get_ruledef(oid) FROM rules
UNION
-- One that is dropped or disabled may be the one that refused a write.
SELECT 'the set of triggers and rules on ' || changed.oid::regclass, (
    SELECT string_agg(concat(name, state), ' ' ORDER BY name, state) FROM (
        SELECT tgname, tgenabled FROM triggers WHERE tgrelid = changed.oid
        UNION ALL SELECT rulename, ev_enabled FROM rules WHERE ev_class = changed.oid
    ) each_one (name, state)
) FROM changed JOIN relations USING (oid) WHERE NOT relispartition
UNION
SELECT format('the cascade %%I from %%s to %%s', conname, parent::regclass, child::regclass), pg_get_constraintdef(cascades.oid)
FROM cascades JOIN pg_constraint USING (oid) JOIN reached ON (reached.oid, kind) = (parent, cause)
UNION
SELECT 'the function ' || oid::regprocedure, pg_get_functiondef(oid) FROM functions
UNION
-- Not the owner's name, which may differ on a development copy.
SELECT 'the exemption from row security of the owner of ' || functions.oid::regprocedure, 'skips'
FROM functions JOIN pg_roles ON pg_roles.oid = proowner
WHERE prosecdef AND (rolsuper OR rolbypassrls OR EXISTS (
    SELECT FROM pg_class WHERE relrowsecurity AND NOT relforcerowsecurity AND pg_has_role(proowner, relowner, 'USAGE')
))
UNION
SELECT 'the row security of ' || c.oid::regclass, CASE WHEN relrowsecurity THEN concat(relforcerowsecurity, ARRAY(
    SELECT concat_ws(' ', polname, polcmd, polpermissive, pg_get_expr(polqual, c.oid), pg_get_expr(polwithcheck, c.oid))
    FROM policies WHERE polrelid = c.oid ORDER BY polname
)) END
FROM relations c WHERE relkind IN ('r', 'p')
    -- Through its parent, a partition is under the parent's policies.
    AND (NOT relispartition OR oid::regclass::text = ANY (%(names)s) OR oid IN (
        SELECT base FROM reads WHERE view IN (SELECT oid FROM reached)
    ))
UNION
SELECT format('the way round the row security of %%s through %%s', t.oid::regclass, v.oid::regclass), 'skips'
FROM reads JOIN relations v ON v.oid = view JOIN relations t ON t.oid = base JOIN pg_roles ON pg_roles.oid = v.relowner
WHERE t.relrowsecurity AND NOT coalesce(
    (SELECT option_value::boolean FROM pg_options_to_table(v.reloptions) WHERE option_name = 'security_invoker'), false
) AND (
    v.relkind = 'm' OR rolsuper OR rolbypassrls OR pg_has_role(v.relowner, t.relowner, 'USAGE') AND NOT t.relforcerowsecurity
)
