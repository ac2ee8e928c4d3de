-- Every entry in an access list that names the role, a role that it is a member of, or PUBLIC.
-- A membership counts whether or not it is inherited: SET ROLE or the admin option would make up for that.
WITH RECURSIVE roles (oid, through) AS (
    SELECT oid, NULL::oid FROM pg_roles WHERE rolname = %(role)s
    UNION
    SELECT roleid, coalesce(through, roleid) FROM pg_auth_members JOIN roles ON member = roles.oid
),
objects (class, oid, part, kind, name, column_name, owner, acl, usual_acl) AS (
    SELECT tableoid, oid, 0, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass::text, NULL::text,
        relowner, relacl, NULL::aclitem[]
    FROM pg_class WHERE relacl IS NOT NULL
    UNION ALL
    SELECT c.tableoid, c.oid, attnum, 'TABLE', c.oid::regclass::text, attname, relowner, attacl, NULL
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attacl IS NOT NULL AND NOT attisdropped
    UNION ALL
    SELECT tableoid, oid, 0, 'ROUTINE', oid::regprocedure::text, NULL, proowner,
        coalesce(proacl, acldefault('f', proowner)), acldefault('f', proowner)
    FROM pg_proc WHERE oid >= 16384 OR proacl IS NOT NULL OR prosecdef OR proname = ANY (%(noted_functions)s)
    UNION ALL
    SELECT tableoid, oid, 0, 'SCHEMA', quote_ident(nspname), NULL, nspowner, nspacl, NULL FROM pg_namespace
    UNION ALL
    SELECT tableoid, oid, 0, 'DATABASE', quote_ident(datname), NULL, datdba,
        coalesce(datacl, acldefault('d', datdba)), acldefault('d', datdba)
    FROM pg_database WHERE datallowconn
    UNION ALL
    SELECT tableoid, oid, 0, 'LARGE OBJECT', oid::text, NULL, lomowner, lomacl, NULL
    FROM pg_largeobject_metadata WHERE lomacl IS NOT NULL
    UNION ALL
    SELECT tableoid, oid, 0, 'FOREIGN SERVER', quote_ident(srvname), NULL, srvowner, srvacl, NULL FROM pg_foreign_server
    UNION ALL
    SELECT tableoid, oid, 0, 'FOREIGN DATA WRAPPER', quote_ident(fdwname), NULL, fdwowner, fdwacl, NULL
    FROM pg_foreign_data_wrapper
    UNION ALL
    SELECT tableoid, oid, 0, 'TABLESPACE', quote_ident(spcname), NULL, spcowner, spcacl, NULL FROM pg_tablespace
    UNION ALL
    SELECT tableoid, oid, 0, 'PARAMETER', quote_ident(parname), NULL, 10::oid, paracl, NULL FROM pg_parameter_acl
    UNION ALL
    SELECT tableoid, oid, 0,
        'FUTURE ' || CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS'
            WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END,
        concat('FOR ROLE ', defaclrole::regrole, ' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace), NULL,
        defaclrole, defaclacl, CASE WHEN defaclobjtype IN ('f', 'T') THEN acldefault(defaclobjtype, defaclrole) END
    FROM pg_default_acl
)
SELECT kind, name, column_name AS column, entry.privilege_type AS privilege, entry.is_grantable,
    CASE entry.grantee WHEN 0 THEN 'PUBLIC' ELSE entry.grantee::regrole::text END AS grantee,
    through::regrole::text AS through,
    nullif(entry.grantor, owner)::regrole::text AS grantor,
    entry.grantee = 0 AND (
        -- This schema is made after the record of first privileges, and shows only what the role may use.
        name ~ '^information_schema\.[^_]' AND objects.oid < 16384 AND entry.privilege_type = 'SELECT'
        OR kind = 'SCHEMA' AND entry.privilege_type = 'USAGE'
        OR EXISTS (
            SELECT FROM aclexplode(coalesce(initprivs, usual_acl)) shipped
            WHERE shipped.grantee = 0 AND shipped.privilege_type = entry.privilege_type
        )
    ) AS is_stock,
    objects.oid < 16384 AND kind IN ('TABLE', 'ROUTINE', 'SCHEMA') AND name <> 'public' AS is_built_in,
    kind = 'ROUTINE' AND (SELECT prosecdef FROM pg_proc WHERE pg_proc.oid = objects.oid) AS runs_as_owner,
    ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE kind = 'TABLE' AND part = 0 AND attrelid = objects.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
    ) AS columns
FROM objects
    CROSS JOIN LATERAL aclexplode(acl) entry
    LEFT JOIN roles ON roles.oid = entry.grantee
    LEFT JOIN pg_init_privs ON (classoid, objoid, objsubid) = (class, objects.oid, part)
WHERE entry.grantee <> owner AND (entry.grantee = 0 OR roles.oid IS NOT NULL)
ORDER BY kind, name, part, privilege, grantee
