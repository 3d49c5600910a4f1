<!-- The embedded engine shares a small machine with the exchange. -->
<clickhouse>
    <background_pool_size>1</background_pool_size>
    <!-- ClickHouse refuses fewer merge slots than its mutation settings reserve. -->
    <background_merges_mutations_concurrency_ratio>32</background_merges_mutations_concurrency_ratio>
    <!-- An idle thread keeps three files open, and up to 1,000 of them would stay. -->
    <max_thread_pool_free_size>4</max_thread_pool_free_size>
    <!-- These fill with entries for parts that have long been merged away. -->
    <mark_cache_size>16777216</mark_cache_size>
    <index_mark_cache_size>4194304</index_mark_cache_size>
    <query_condition_cache_size>4194304</query_condition_cache_size>
</clickhouse>
