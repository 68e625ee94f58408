// Runs an export as TF Serving does: the C++ loader, with XLA off and no Python.
//
//   loader EXPORT OP_LIBRARY... < requests
//
// Each line in is a photo's path, a tab and a question; together they are one batch.
// Each line out is the best answer, a tab and its score.

#include <iostream>
#include <string>
#include <vector>

#include "tensorflow/c/c_api.h"
#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/compiler/jit/flags.h"

namespace tf = tensorflow;

void Check(bool ok, std::string_view message) {
  if (ok) return;
  std::cerr << message << std::endl;
  std::exit(1);
}

void Check(const absl::Status& status) { Check(status.ok(), status.message()); }

tf::Tensor Strings(const std::vector<std::string>& values) {
  tf::Tensor tensor(tf::DT_STRING, {static_cast<int64_t>(values.size())});
  for (size_t i = 0; i < values.size(); ++i) tensor.vec<tf::tstring>()(i) = values[i];
  return tensor;
}

int main(int argc, char** argv) {
  tf::DisableXlaCompilation();
  TF_Status* status = TF_NewStatus();
  for (int i = 2; i < argc; ++i) {
    TF_LoadLibrary(argv[i], status);
    Check(TF_GetCode(status) == TF_OK, TF_Message(status));
  }
  tf::SavedModelBundleLite model;
  Check(tf::LoadSavedModel({}, {}, argv[1], {"serve"}, &model));

  std::vector<std::string> photos, questions;
  for (std::string path, question; getline(std::cin, path, '\t') && getline(std::cin, question);) {
    Check(tf::ReadFileToString(tf::Env::Default(), path, &photos.emplace_back()));
    questions.push_back(question);
  }

  const auto& signature = model.GetSignatures().at("serving_default");
  const auto &in = signature.inputs(), &out = signature.outputs();
  std::vector<tf::Tensor> reply;
  Check(model.GetSession()->Run(
      {{in.at("image_bytes").name(), Strings(photos)},
       {in.at("question").name(), Strings(questions)}},
      {out.at("answers").name(), out.at("scores").name()}, {}, &reply));
  for (size_t i = 0; i < photos.size(); ++i) {
    std::cout << reply[0].matrix<tf::tstring>()(i, 0) << '\t' << reply[1].matrix<float>()(i, 0)
              << '\n';
  }
}
