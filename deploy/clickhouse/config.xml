<!-- Goes in /etc/clickhouse-server/config.d/. -->
<clickhouse>
    <timezone>UTC</timezone>

    <send_crash_reports>
        <enabled>false</enabled>
        <send_logical_errors>false</send_logical_errors>
    </send_crash_reports>

    <!-- HTTP is the only way in. -->
    <tcp_port remove="remove"/>
    <mysql_port remove="remove"/>
    <postgresql_port remove="remove"/>
    <interserver_http_port remove="remove"/>

    <logger>
        <level>warning</level>
        <console>true</console>
    </logger>

    <!-- With many small inserts, these would grow faster than the exchange's own tables. -->
    <query_log remove="remove"/>
    <query_metric_log remove="remove"/>
    <processors_profile_log remove="remove"/>
    <part_log remove="remove"/>
    <trace_log remove="remove"/>
    <text_log remove="remove"/>
    <metric_log remove="remove"/>
    <asynchronous_metric_log remove="remove"/>
</clickhouse>
