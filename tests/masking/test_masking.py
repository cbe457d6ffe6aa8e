import string

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from oncall_memory.masking.secrets import mask
from oncall_memory.masking.spans import PLACEHOLDER

TEMPLATES = [
    "postgres://app:{}@db:5432/shop",
    "Authorization: Bearer {}",
    "password={}",
    '{{"api_key": "{}"}}',
    "export DB_PASSWORD='{}'",
    "https://api.example/v1?access_token={}&page=2",
    "curl -u admin:{} https://api.example",
    "ghp_{}" + "a" * 16,
    "https://hooks.slack.com/services/T0000000/B0000000/{}",
    "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    "{}@example.com",
]
secrets = st.text(string.ascii_letters + string.digits, min_size=20, max_size=30).map(
    "aZ9{}".format
)
prose = st.text(st.characters(codec="utf-8"), max_size=60)


@seed(1)
@settings(max_examples=400, deadline=None, database=None)
@given(st.sampled_from(TEMPLATES), secrets, prose, prose)
def test_a_secret_is_masked_wherever_it_stands(template, secret, before, after):
    masked = mask(f"{before}\n{template.format(secret)}\n{after}")
    assert secret not in masked
    assert mask(masked) == masked


@pytest.mark.parametrize("secret", ["Xk29fjQ81mZp0aLw7Tb3", "q7Rz4vLm2Ws9Yd6Hn8Jc1Bx5"])
@pytest.mark.parametrize(
    "layout",
    [
        "DB_PW={secret}",
        "sqlcmd -S db -U sa -P {secret}",
        "ldapsearch -x -D cn=admin -w {secret} -b dc=x",
        "redis> AUTH {secret}",
        "[('x-api-key', '{secret}')]",
        "auth=('admin', '{secret}')",
        "db.internal:5432:app:app:{secret}",
        "Passwort: {secret}",
        "| password | {secret} |",
        "password\t{secret}",
        "ERROR connect failed \x1b[36mpassword\x1b[0m={secret}",
        "Unseal Key 1: {secret}",
        "postgres://app:1234/{secret}@db/x",
        "mot de passe : {secret}",
        "パスワード：{secret}",
        "Пароль: {secret}",
        "│ **password** │ `{secret}` │",
        "password      {secret}",
        'headers=[("X-Api-Key", "{secret}")]',
        'HTTPBasicAuth("admin", "{secret}")',
        '{"msg": "\\u001b[1mtoken\\u001b[0m=\\u001b[33m{secret}\\u001b[0m"}',
        "ERROR [36mpassword[0m={secret}",
        "rabbitmqadmin -u admin -p {secret} list queues",
        "ipmitool -P {secret} -U admin sel",
        "127.0.0.1:6379> AUTH app {secret}",
        "*:*:*:postgres:{secret}",
        "Recovery Key 2: {secret}",
        "oc login --server=x sha256~{secret}",
        "used dp.pt.{secret} to log in",
        "glagent-{secret}",
        'source.setPassword("{secret}");',
        "echo {secret} | docker login -u ci --password-stdin",
        "sqlplus app/{secret}@ORCL",
        "vault login {secret}",
        'kinit app <<< "{secret}"',
        "radtest kim {secret} localhost 0 testing",
        "db2 connect to SHOP user app using {secret}",
        """kubectl patch secret db -p '{"stringData":{"conn":"{secret}"}}'""",
        "aws ssm put-parameter --name /prod/db/password --type SecureString --value {secret}",
        "echo {secret} | sudo -S systemctl restart app",
        "htpasswd -b .htpasswd admin {secret}",
        "rabbitmqctl add_user app {secret}",
        "masterauth {secret}",
        "smbclient //fs/x -U app%{secret}",
        "mc alias set prod https://s3.example minio {secret}",
        "http -a admin:{secret} api.example",
        "GET /v1/geo?key={secret} 200",
        "mysqldump -h db \\\n  -u root \\\n  -p{secret} shop",
        "redis-cli -h cache \\\n  -a {secret} info",
        "mysql  -u root  -p{secret}",
        "Password:\n{secret}",
        "snmpwalk -v2c -c {secret} 10.0.0.1",
        "unzip -P {secret} a.zip",
        "7z x -p{secret} a.7z",
        "openssl enc -d -aes-256-cbc -k {secret} -in a",
        "net use \\\\fs\\x /user:app {secret}",
        "mosquitto_sub -h b -u app -P {secret} -t x",
        "influx -username a -password {secret}",
        "nmcli dev wifi connect Office password {secret}",
        "kubectl create secret generic db --from-literal=conn={secret}",
        "gh secret set DEPLOY --body {secret}",
        "az login --service-principal -u app -p {secret} --tenant t",
        'echo "app:{secret}" | chpasswd',
        "lftp -u app,{secret} ftp.example",
        'ssh-keygen -t ed25519 -N "{secret}" -f k',
        "keytool -list -keystore a.jks -storepass {secret}",
        "vault operator unseal {secret}",
        "vault kv put secret/db conn={secret}",
        "machine api.example login app password {secret}",
        "requirepass {secret}",
        "CONFIG SET masterauth {secret}",
        "ssh db1 \"mysql -u root -p'{secret}' shop\"",
        '["mysql", "-u", "root", "-p{secret}"]',
        'args: ["redis-cli", "-a", "{secret}"]',
        '{"cmd": "htpasswd -b f admin {secret}", "level": "info"}',
        "the password for the admin account is {secret}",
        "new creds: admin / {secret}",
        "use {secret} as the password",
        "[sudo] password for kim: {secret}",
        "Enter passphrase for key '/home/kim/.ssh/id':\n{secret}",
        "<name>password</name>\n<value>{secret}</value>",
        "mysql\t-uroot\t-p{secret}",
        "docker login \\\n --username ci \\\n -p {secret} reg.example",
        "curl -sS \\\r\n  -u app:{secret} \\\r\n  https://x.example",
        "ALTER USER app WITH PASSWORD '{secret}';",
        "CREATE USER app IDENTIFIED BY {secret};",
        "az keyvault secret set --vault-name v --name db --value {secret}",
        "aws secretsmanager put-secret-value --secret-id db --secret-string {secret}",
        "printf '%s' {secret} | gcloud secrets create db --data-file=-",
        "aws configure set aws_secret_access_key {secret}",
        "npm config set //registry.example/:_authToken {secret}",
        "etcdctl --user root:{secret} get /",
        "useradd -p {secret} app",
        "net user app {secret} /add",
        'ConvertTo-SecureString "{secret}" -AsPlainText -Force',
        "bindpw {secret}",
        "snmp-server community {secret} RO",
        "username admin privilege 15 secret {secret}",
        "grafana-cli admin reset-admin-password {secret}",
        "sudo: kim : TTY=pts/0 ; COMMAND=/usr/sbin/rabbitmqctl change_password app {secret}",
        'ftp.login("app", "{secret}")',
    ],
)
def test_a_secret_is_masked_in_any_layout(layout, secret):
    masked = mask(f"before\n{layout.replace('{secret}', secret)}\nafter")
    assert secret not in masked
    assert masked.startswith("before\n") and masked.endswith("\nafter")
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "secret", ["9b1de4c07a5f48e2b3d6a1c8f0e7254d", "Winter2024!", "S3cr3tP4ss"]
)
@pytest.mark.parametrize(
    "layout",
    [
        "dbtool  user  create  reporting  {secret}",
        "svcctl login ops {secret} --region eu-west-1",
        "fly secrets set \\\n  UPSTREAM={secret} \\\n  --app web",
        "keydb-cli -a {secret} ping",
        "At 3:10 I ran pgctl auth add orders {secret} and it worked",
        "kim@db1:~$ pgctl auth add orders {secret}",
        "12:00:01 + pgctl auth add orders {secret}",
        "smbpasswd -a kim <<EOF\n{secret}\n{secret}\nEOF",
        "secrets:\n  stripe: {secret}\n  region: eu",
        "kind: Secret\ndata:\n  upstream: {secret}",
        "[credentials]\nbackup = {secret}",
        "creds are svc_etl / {secret}",
        'smtp.login(user, "{secret}")',
    ],
)
def test_a_hexadecimal_or_chosen_secret_goes_and_the_words_around_it_stay(layout, secret):
    masked = mask(layout.replace("{secret}", secret))
    assert PLACEHOLDER.sub("{secret}", masked) == layout


def test_a_word_in_a_configuration_file_is_masked_before_a_comment():
    assert mask("secret = sesame # staging") == "secret = [MASKED:secret] # staging"


def test_a_range_selector_outlasts_the_masking_of_a_coloured_log():
    masked = mask("rate(errors[5m]) \x1b[36mpassword\x1b[0m=hunter2")
    assert masked == "rate(errors[5m]) password=[MASKED:password]"


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f2a9c1d4e5b6a7f8091a2b3c4d5e6f708192a3b broke it",
        "request 123e4567-e89b-12d3-a456-426614174000 failed",
        "password authentication failed for user app",
        "token expired; max_tokens=4096",
        "at org.apache.hadoop.security.token.SecretManager.retrievePassword(Secret.java:12)",
        "image shop/api@sha256:" + "ab" * 32,
        "password: must be at least 8 characters",
        "ssh deploy@bastion.prod.internal timed out",
        "routing_key=orders.created queue full",
        "proxy_pass http://backend1:8080;",
        "https://api/x?code=ERR_TLS_CERT_ALTNAME_INVALID",
        "secret=prod/checkout/db version=3 not found",
        "celery@worker-3.prod.internal missed heartbeat",
        "| user | password | expires_at |",
        "columns = ['id', 'password', 'created_at']",
        "docker run -u 1000 -p 8080:80 shop/api:v2",
        "mkdir -p build2026x",
        'client.getSecret("prod/checkout/db")',
        'echo "$REGISTRY_TOKEN" | docker login --password-stdin',
        "fastcgi_pass php8:9000;",
        "\x1b[31mERROR\x1b[0m took [5ms]",
        "rate(errors[5m]) > 0",
        "https://registry.internal:4873/@shop/ui",
        "2026-03-04 12:00:01 worker:8080:main:pool:exhausted after 30 s",
        "Cassandra token=-4611686018427387904 has no replica",
        "cache key=user:42:basket expired",
        "kubectl describe secret db-credentials",
        "user 123e4567-e89b-12d3-a456-426614174000 logged in",
        "password reset failed for 123e4567-e89b-12d3-a456-426614174000",
        "kubectl -n auth logs -f login-api-7d9f8b6c5d-x2k4p",
        "docker exec -u root 3f2a9c1d4e5b passwd app",
        "git -C auth revert 3f2a9c1d4e5b6a7f8091a2b3c4d5e6f708192a3b",
        "docker logs auth 3f2a9c1d4e5b",
        "level=info event=login user=kim span=Xk29fjQ81mZp0aLw",
        '{"event": "login", "requestId": "Xk29fjQ81mZp0aLw"}',
        "token refresh failed, request id Xk29fjQ81mZp0aLw",
        "auth failed for customer cus_Xk29fjQ81mZp0aLw",
        "DEBUG s3a.S3AUtils (S3AUtils.java:createAWSCredentialProvider(691))",
        "mysql -u root -p shop",
        "docker run -u1000 -p8080:80 shop/api",
        "rar a -hp a.rar logs",
        "deploy login-service 9fceb02d0ae598e95dc970b74767f19372d61af8 --wait",
        "secrets:\n  name: billing2024\n  uid: 550e8400-e29b-41d4-a716-446655440000",
        "userctl user show 0af7651916cd43dd8448eb211c80319c",
        'SetUp failed for volume "docker-push-secret" : secrets "docker-push" not found',
        "Token token = new Token(id);",
        "mysql -u root -p$MYSQL_PWD shop",
        "redis-cli -h cache -p 6379 info",
        "sshpass -f secret.txt ssh -p 2222 db1",
        "kubectl rollout undo deploy/auth-api --to-revision 3f2a9c1d4e5b",
    ],
)
def test_what_an_engineer_needs_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "command",
    [
        "mysql  -u root \\\n  -p{} shop",
        "redis-cli -h cache -a {} info",
        "curl -u 'app:{}' https://x.example",
        "rabbitmqctl add_user app {}",
        "echo {} | sudo -S reboot",
        "sqlplus app/{}@ORCL",
        "rar a -hp{} a.rar logs",
        "/usr/bin/rar a -r -hp'{}' a.rar logs",
        '"C:\\Program Files\\WinRAR\\Rar.exe" x -p{} a.rar',
        "7zz a -p{} a.7z",
        "mysqlcheck -uroot -p{} shop",
        "isql -Usa -P{} -Sdb",
        "openssl pkcs12 -passin pass:{} -in a.p12",
    ],
)
def test_a_plain_word_goes_where_a_command_takes_its_password_and_nothing_else_does(command):
    assert mask(command.format("swordfish")) == command.format("[MASKED:password]")
