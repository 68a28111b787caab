<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08">
  <BkToCstmrStmt>
    <GrpHdr><MsgId>M-1</MsgId><CreDtTm>2026-12-15T06:00:00+01:00</CreDtTm></GrpHdr>
    <Stmt>
      <Id>S-348</Id>
      <Acct><Id><IBAN>NL91ABNA0417164300</IBAN></Id></Acct>
      <Ntry>
        <Amt Ccy="EUR">429.56</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts>
        <BookgDt><Dt>2026-12-14</Dt></BookgDt><AcctSvcrRef>R-1</AcctSvcrRef>
        <NtryDtls>
          <TxDtls>
            <Refs><EndToEndId>AAAAABBBBBCCCCCDDDDDEEEEE2</EndToEndId></Refs><Amt Ccy="EUR">329.56</Amt>
            <RltdPties><Cdtr><Pty><Nm>Müller Spedition</Nm></Pty></Cdtr><CdtrAcct><Id><IBAN>DE89370400440532013000</IBAN></Id></CdtrAcct></RltdPties>
          </TxDtls>
          <TxDtls><Refs><EndToEndId>AAAAABBBBBCCCCCDDDDDEEEEE3</EndToEndId></Refs><Amt Ccy="EUR">100.00</Amt></TxDtls>
        </NtryDtls>
      </Ntry>
      <Ntry>
        <Amt Ccy="JPY">100</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts>
        <BookgDt><DtTm>2026-12-14T13:15:00+01:00</DtTm></BookgDt>
        <NtryDtls><Btch><PmtInfId>AAAAABBBBBCCCCCDDDDDEEEEE4</PmtInfId></Btch></NtryDtls>
      </Ntry>
      <Ntry>
        <Amt Ccy="KWD">18.60</Amt><CdtDbtInd>CRDT</CdtDbtInd><RvslInd>true</RvslInd><Sts><Cd>BOOK</Cd></Sts>
        <BookgDt><Dt>2026-12-14</Dt></BookgDt>
        <NtryDtls><TxDtls><Refs><EndToEndId>AAAAABBBBBCCCCCDDDDDEEEEE5</EndToEndId></Refs></TxDtls></NtryDtls>
      </Ntry>
      <Ntry>
        <Amt Ccy="EUR">7.00</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>PDNG</Cd></Sts>
      </Ntry>
      <Ntry>
        <Amt Ccy="EUR">5000.00</Amt><CdtDbtInd>CRDT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts>
        <BookgDt><Dt>2026-12-14</Dt></BookgDt>
        <NtryDtls><TxDtls><Refs><EndToEndId>NOTPROVIDED</EndToEndId></Refs></TxDtls></NtryDtls>
      </Ntry>
    </Stmt>
  </BkToCstmrStmt>
</Document>
