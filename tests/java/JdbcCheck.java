// Drives a server through the PostgreSQL JDBC driver. test_server_clients.py runs it, and makes the
// objects that checkMetadata expects.

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.UUID;

public class JdbcCheck {
  // After five runs the driver names a statement, stops describing it and turns to binary values.
  private static final int RUNS = 8;

  private static Connection connection;

  public static void main(String[] arguments) throws SQLException {
    connection = DriverManager.getConnection(arguments[0], "admin", arguments[1]);
    checkMetadata();
    checkValues();
    checkBatchesAndTransactions();
    checkStreaming();
    checkChangedTable();
    checkCancellation();
    connection.close();
    System.out.println("passed");
  }

  private static void expect(Object expected, Object actual) {
    if (Objects.deepEquals(expected, actual)) return;
    throw new AssertionError(Arrays.deepToString(new Object[] {expected, actual}));
  }

  private static int run(String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      return statement.executeUpdate(sql);
    }
  }

  private static List<String> lines(ResultSet rows, String... columns) throws SQLException {
    List<String> lines = new ArrayList<>();
    while (rows.next()) {
      List<String> cells = new ArrayList<>();
      for (String column : columns) cells.add(rows.getString(column));
      lines.add(String.join(" ", cells));
    }
    return lines;
  }

  private static String failureOf(Statement statement, String sql) {
    try {
      statement.execute(sql);
      return "none";
    } catch (SQLException error) {
      return error.getSQLState();
    }
  }

  private static void checkMetadata() throws SQLException {
    DatabaseMetaData about = connection.getMetaData();
    expect(true, connection.isValid(5));
    expect("main", connection.getSchema());
    expect(Connection.TRANSACTION_REPEATABLE_READ, connection.getTransactionIsolation());
    expect(List.of("home", "shop"), lines(about.getCatalogs(), "TABLE_CAT"));
    expect(List.of("archive"), lines(about.getSchemas(null, "a%"), "TABLE_SCHEM"));
    expect(
        List.of("totals MATERIALIZED VIEW", "orders TABLE", "cheap VIEW"),
        lines(about.getTables(null, "main", "%", null), "TABLE_NAME", "TABLE_TYPE"));
    expect(
        List.of("Old orders"),
        lines(about.getTables(null, null, "Old\\ %", new String[] {"TABLE"}), "TABLE_NAME"));
    expect(
        List.of(
            "id int8 -5 NO", "price numeric 2 YES", "tags _text 2003 YES",
            "placed timestamptz 93 YES", "extra text 12 YES"),
        lines(
            about.getColumns(null, "main", "orders", "%"),
            "COLUMN_NAME", "TYPE_NAME", "DATA_TYPE", "IS_NULLABLE"));
    expect(
        List.of("10 2"),
        lines(about.getColumns(null, null, "orders", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS"));
    expect(false, about.getPrimaryKeys(null, "main", "orders").next());
    expect(false, about.getImportedKeys(null, "main", "orders").next());
    expect(false, about.getIndexInfo(null, "main", "orders", false, true).next());
    expect(true, about.getTypeInfo().next());
    expect(true, about.getSQLKeywords().contains("qualify"));
  }

  private static void checkValues() throws SQLException {
    run(
        "CREATE TABLE kinds (a INT, b BIGINT, c DOUBLE, d FLOAT, e DECIMAL(12,3), f BOOL, g TEXT,"
            + " h BLOB, i DATE, j TIME, k TIMESTAMP, l UUID, m TIMESTAMPTZ, n INT[])");
    Object[] values = {
      -1, 1L << 40, 0.1, 2.5f, new BigDecimal("-12345.670"), true, "it's \u00e9", new byte[] {0, -1},
      Date.valueOf("2024-02-29"), Time.valueOf("01:02:03"),
      Timestamp.valueOf("2024-07-01 12:00:00.123456"), UUID.randomUUID()
    };
    OffsetDateTime instant = OffsetDateTime.parse("2024-07-01T10:00:00Z");
    PreparedStatement insert =
        connection.prepareStatement("INSERT INTO kinds VALUES (?" + ", ?".repeat(13) + ")");
    PreparedStatement select =
        connection.prepareStatement("SELECT *, ? FROM kinds WHERE a = ? AND i = ?");
    expect("int4", insert.getParameterMetaData().getParameterTypeName(1));
    for (int run = 0; run < RUNS; run++) {
      values[0] = run;
      for (int i = 0; i < values.length; i++) insert.setObject(i + 1, values[i]);
      insert.setObject(13, instant);
      insert.setArray(14, connection.createArrayOf("int4", new Integer[] {run, null}));
      expect(1, insert.executeUpdate());

      select.setLong(1, 1L << (8 * run));
      select.setInt(2, run);
      select.setObject(3, values[8]);
      ResultSet rows = select.executeQuery();
      expect(true, rows.next());
      for (int i = 0; i < values.length; i++) expect(values[i], rows.getObject(i + 1));
      expect(instant, rows.getObject(13, OffsetDateTime.class));
      expect(new Integer[] {run, null}, rows.getArray(14).getArray());
      expect(1L << (8 * run), rows.getObject(15));
    }
    run("DROP TABLE kinds");
  }

  private static void checkBatchesAndTransactions() throws SQLException {
    run("CREATE TABLE numbers (n INT)");
    connection.setAutoCommit(false);
    PreparedStatement insert = connection.prepareStatement("INSERT INTO numbers VALUES (?)");
    for (int n = 0; n < 300; n++) {
      insert.setInt(1, n);
      insert.addBatch();
    }
    expect(300, Arrays.stream(insert.executeBatch()).sum());
    connection.commit();
    expect(300, run("DELETE FROM numbers"));
    expect("42P01", failureOf(connection.createStatement(), "FROM missing"));
    connection.rollback();
    connection.setAutoCommit(true);
    expect(3, run("UPDATE numbers SET n = -n WHERE n < 3"));
  }

  private static void checkStreaming() throws SQLException {
    connection.setAutoCommit(false);
    try (Statement statement = connection.createStatement()) {
      statement.setFetchSize(1000);
      ResultSet rows = statement.executeQuery("FROM range(1000000000000)");
      for (long n = 0; n < 5000; n++) expect(n, rows.next() ? rows.getLong(1) : null);
    }
    connection.setAutoCommit(true);
  }

  private static void checkChangedTable() throws SQLException {
    PreparedStatement select = connection.prepareStatement("SELECT * FROM numbers");
    for (int run = 0; run < RUNS; run++) select.executeQuery();
    run("ALTER TABLE numbers ADD COLUMN name TEXT");
    expect(2, select.executeQuery().getMetaData().getColumnCount());
    run("DROP TABLE numbers");
  }

  private static void checkCancellation() throws SQLException {
    Statement statement = connection.createStatement();
    statement.setQueryTimeout(1);
    expect("57014", failureOf(statement, "SELECT sum(hash(range)) FROM range(100000000000000)"));
    expect("none", failureOf(statement, "SELECT 1"));
  }
}
