<!-- ClickHouse listens only for HTTPS. `remit cluster init` makes its certificate and its users. -->
<clickhouse>
  <timezone>UTC</timezone>
  <https_port>8443</https_port>
  <http_port remove="remove"/>
  <tcp_port remove="remove"/>
  <mysql_port remove="remove"/>
  <postgresql_port remove="remove"/>
  <interserver_http_port remove="remove"/>
  <openSSL>
    <server>
      <certificateFile>/run/secrets/tls.crt</certificateFile>
      <privateKeyFile>/run/secrets/tls.key</privateKeyFile>
      <verificationMode>none</verificationMode>
    </server>
  </openSSL>
</clickhouse>
