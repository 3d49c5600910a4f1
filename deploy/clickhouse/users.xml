<!-- Goes in /etc/clickhouse-server/users.d/. start.sh sets the variables that it names. -->
<clickhouse>
    <profiles>
        <auditor>
            <max_threads>2</max_threads>
            <max_execution_time>120</max_execution_time>
            <max_memory_usage>2147483648</max_memory_usage>
            <max_memory_usage_for_user>4294967296</max_memory_usage_for_user>
            <max_result_bytes>268435456</max_result_bytes>
            <max_concurrent_queries_for_user>256</max_concurrent_queries_for_user>
            <cancel_http_readonly_queries_on_client_close>1</cancel_http_readonly_queries_on_client_close>
            <output_format_pretty_color>0</output_format_pretty_color>
            <!-- Compiling would stall the third run of each kind of query. -->
            <compile_expressions>0</compile_expressions>
            <compile_aggregate_expressions>0</compile_aggregate_expressions>
            <compile_sort_description>0</compile_sort_description>
            <readonly>1</readonly>
        </auditor>
    </profiles>

    <users>
        <default remove="remove"/>

        <writer>
            <password_sha256_hex from_env="CLICKHOUSE_WRITER_PASSWORD_SHA256"/>
            <networks><ip>::/0</ip></networks>
            <profile>default</profile>
            <grants>
                <query>GRANT SELECT, INSERT, ALTER, CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP DATABASE, DROP TABLE, DROP VIEW ON tapeline.*</query>
                <!-- For table functions. Inserts read their rows through input(). -->
                <query>GRANT CREATE TEMPORARY TABLE ON *.*</query>
            </grants>
        </writer>

        <!-- With no grant on sources, it cannot use file(), url(), s3(), remote() or their like. -->
        <auditor>
            <password_sha256_hex from_env="CLICKHOUSE_AUDITOR_PASSWORD_SHA256"/>
            <networks><ip>::/0</ip></networks>
            <profile>auditor</profile>
            <grants>
                <query>GRANT SELECT, SHOW ON tapeline.*</query>
            </grants>
        </auditor>
    </users>
</clickhouse>
