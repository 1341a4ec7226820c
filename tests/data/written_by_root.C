// Writes the layouts that uproot cannot: root -l -b -q written_by_root.C
// Entry i of 12 holds i and multiples of it, so that tests can state what they expect.
void written_by_root() {
   TFile file("written_by_root.root", "RECREATE");
   int i, n;
   struct { double m; int count; float p[3]; } pair;
   struct { int n; float pt[4]; } jets;
   struct { float pt, eta; } a, b;
   float listed[4], grid[4][2];
   Float16_t coarse;
   std::vector<float> vector;
   std::vector<std::vector<double>> nested;

   TTree plain("plain", "");
   plain.SetAutoFlush(5);
   plain.Branch("i", &i);
   plain.Branch("n", &n);
   plain.Branch("pair", &pair, "m/D:count/I:p[3]/F");
   plain.Branch("jets", &jets, "njets/I:jet_pt[njets]/F");
   plain.Branch("a", &a, "pt/F:eta/F");
   plain.Branch("b", &b, "pt/F:eta/F");
   plain.Branch("single", &i, "other/I");
   plain.Branch("grid", grid, "grid[n][2]/F");
   plain.Branch("coarse", &coarse, "coarse/f[0,0,12]");
   plain.Branch("vector", &vector);
   plain.Branch("nested", &nested);

   TTree bare("without_offsets", "");  // as in recent NanoAOD
   ROOT::TIOFeatures features;
   features.Set(ROOT::Experimental::EIOFeatures::kGenerateOffsetMap);
   bare.SetIOFeatures(features);
   bare.Branch("n", &n);
   bare.Branch("listed", listed, "listed[n]/F");

   TTree unflushed("unflushed", "");  // its last basket stays inside the tree's own record
   unflushed.Branch("i", &i);
   unflushed.Branch("vector", &vector);
   TNtuple ntuple("ntuple", "", "i:twice");

   for (i = 0; i < 12; i++) {
      n = jets.n = i % 4;
      pair = {i / 2., i, {1.f * i, 2.f * i, 3.f * i}};
      a = {1.f * i, 0};
      b = {-1.f * i, 0};
      coarse = i;
      for (int k = 0; k < n; k++) {
         listed[k] = jets.pt[k] = grid[k][0] = i;
         grid[k][1] = k;
      }
      vector.assign(n, i);
      nested.assign(n, {1. * i, 1. * i});
      plain.Fill(), bare.Fill(), unflushed.Fill(), ntuple.Fill(i, 2 * i);
      if (i == 4) unflushed.FlushBaskets(), bare.GetBranch("n")->FlushBaskets();
      if (i == 2 || i == 8) bare.GetBranch("listed")->FlushBaskets();  // out of step with `n`
   }
   TH1D flow("flow", "", 3, 0, 3);
   flow.GetXaxis()->SetBinLabel(3, "all");  // the only label
   flow.SetBinContent(3, 42);
   plain.Write(), bare.Write(), ntuple.Write(), flow.Write();
   file.WriteTObject(&unflushed);

   TFile empty("no_branches.root", "RECREATE");
   TTree events("Events", "");
   events.Write();
}
