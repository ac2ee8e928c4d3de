-- What the role can do that no access list shows.
WITH RECURSIVE roles (oid, through) AS (
    SELECT oid, NULL::oid FROM pg_roles WHERE rolname = %(role)s
    UNION
    SELECT roleid, coalesce(through, roleid) FROM pg_auth_members JOIN roles ON member = roles.oid
),
here AS (SELECT oid FROM pg_database WHERE datname = current_database()),
powers (kind, name, detail, through) AS (
    SELECT 'attribute', attribute, CASE oid WHEN 10 THEN 'first' ELSE '' END, through
    FROM roles JOIN pg_roles USING (oid), LATERAL (
        VALUES ('SUPERUSER', rolsuper), ('BYPASSRLS', rolbypassrls), ('CREATEROLE', rolcreaterole),
            ('CREATEDB', rolcreatedb), ('REPLICATION', rolreplication)
    ) attributes (attribute, is_set)
    WHERE is_set
    UNION
    SELECT 'predefined role', rolname, '', through FROM roles JOIN pg_roles USING (oid) WHERE rolname ~ '^pg_'
    UNION
    SELECT 'admin option', roleid::regrole::text, '', coalesce(through, roleid)
    FROM pg_auth_members JOIN roles ON member = roles.oid WHERE admin_option
    UNION
    -- From release 16, a membership is revoked only in the name of whoever granted it.
    SELECT 'membership', roleid::regrole::text,
        CASE WHEN current_setting('server_version_num')::integer >= 160000 AND grantor <> 10
            THEN ' GRANTED BY ' || grantor::regrole ELSE '' END, roleid
    FROM pg_auth_members JOIN roles ON member = roles.oid WHERE through IS NULL
    UNION
    SELECT 'ownership', pg_describe_object(classid, objid, 0), '', through
    FROM pg_shdepend JOIN roles ON refobjid = roles.oid
    WHERE refclassid = 'pg_authid'::regclass AND deptype = 'o' AND dbid IN (0, (TABLE here))
        -- A mapping is no use without a grant on the foreign table or its server.
        AND classid <> 'pg_user_mapping'::regclass
    UNION
    SELECT 'other database', datname, quote_ident(datname), through
    FROM pg_shdepend JOIN roles ON refobjid = roles.oid JOIN pg_database ON pg_database.oid = dbid
    WHERE refclassid = 'pg_authid'::regclass AND deptype IN ('a', 'o') AND dbid <> (TABLE here) AND datallowconn
        AND has_database_privilege((SELECT oid FROM roles WHERE through IS NULL), dbid, 'CONNECT')
    UNION
    SELECT CASE setrole WHEN 0 THEN 'common setting' ELSE 'setting' END, setting,
        CASE WHEN setrole = 0 AND setdatabase <> 0 THEN format('DATABASE %%I', current_database())
            ELSE concat('ROLE ', coalesce(nullif(setrole, 0)::regrole::text, 'ALL'),
                CASE WHEN setdatabase <> 0 THEN format(' IN DATABASE %%I', current_database()) END) END, NULL
    FROM pg_db_role_setting, unnest(setconfig) setting
    WHERE setrole IN (0, (SELECT oid FROM roles WHERE through IS NULL)) AND setdatabase IN (0, (TABLE here))
    UNION
    SELECT 'server setting', name, '', NULL FROM pg_settings
    WHERE name = 'lo_compat_privileges' AND setting = 'on' AND source NOT IN ('global', 'database', 'user', 'database user')
)
SELECT kind, name, detail, through::regrole::text FROM powers ORDER BY kind, name
